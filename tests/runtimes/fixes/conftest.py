import pytest

pytest.register_assert_rewrite("tests.runtimes.fixes.trial")
