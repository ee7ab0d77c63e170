import sys

import pytest

from sandproof_probe.collectors.network.registries import registries
from sandproof_schema.tables import registries as table


@pytest.fixture
def found(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "SYSTEM_FILES", ())
    monkeypatch.setattr(table, "SYSTEM_PREFIXES", ())
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))

    def read(**variables):
        listed = registries({"HOME": str(tmp_path), **variables}, str(tmp_path))
        assert "hunter" not in repr(listed)
        return [one.url.authority for one in listed]

    return read


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("PIP_INDEX_URL", "https://me:hunter2@A.example/hunter2/?hunter2", ["a.example:443"]),
        ("UV_INDEX", "x=http://a.example:81/ y=http://b.example", ["a.example:81", "b.example:80"]),
        ("npm_config_@team:registry", "https://a.example/@team", ["a.example:443"]),
        (
            "GOPROXY",
            "https://a.example|https://b.example,direct",
            ["a.example:443", "b.example:443"],
        ),
        ("GOPROXY", "https://hunter2,x:y@a.example", ["a.example:443"]),
        ("HF_ENDPOINT", "https://hunter2/x@a.example", []),
        ("PIP_INDEX_URL", "https://hunter2:12/3@a.example", []),
        ("PIP_INDEX_URL", "https://${MIRROR}/simple", []),
        ("PIP_INDEX_URL", "file:///wheels", []),
        ("DATABASE_URL", "https://a.example", []),
    ],
)
def test_a_variable(found, name, value, expected):
    assert found(**{name: value}) == expected


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            ".pip/pip.conf",
            "[global]\nproxy = http://b.example\nExtra_Index_URL =\n  https://a.example",
        ),
        (".npmrc", "@x:registry=https://a.example/\n//b.example/:_authToken=https://hunter2"),
        (
            ".npmrc",
            "; registry=https://b.example\nregistry = https://a.example # https://b.example",
        ),
        (".yarnrc", 'registry "https://a.example"\nproxy "http://b.example"'),
        (".yarnrc.yml", 'npmScopes:\n  x:\n    npmRegistryServer: "https://a.example"'),
        ("uv.toml", '[[index]]\nurl = "https://me:hunter2@a.example/simple"'),
        (".cargo/config.toml", '[source.m]\nregistry = "sparse+https://a.example/index/"'),
        (".config/go/env", "GOPROXY=https://a.example,off"),
        (".condarc", "channels:\n- defaults\n- https://a.example/x\nother:\n- https://b.example"),
        (".gemrc", ":sources:\n- https://a.example/"),
    ],
)
def test_a_file(found, tmp_path, name, text, saved):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_bytes(saved(text).encode())
    assert found() == ["a.example:443"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "lib/python3/dist-packages/pip/_internal/models/index.py",
            'TestPyPI = PackageIndex("https://b.example/")\nPyPI = PackageIndex("https://a.example/")',
        ),
        (
            "lib/node_modules/npm/node_modules/@npmcli/config/lib/definitions/definitions.js",
            " " * 100_000 + "new Definition('registry', {\n  default: 'https://a.example/',",
        ),
        ("go.env", "# See https://b.example\nGOPROXY=https://a.example,direct\n"),
        ("lib/ruby/3.1.0/rubygems/defaults.rb", "def self.default_sources\n %w[https://a.example]"),
        (
            "lib/python3.12/site-packages/conda/base/constants.py",
            '\nDEFAULT_CHANNEL_ALIAS: Final = "https://a.example"',
        ),
        (
            "lib/python3.12/site-packages/huggingface_hub/constants.py",
            '\n_HF_DEFAULT_ENDPOINT = "https://a.example"',
        ),
    ],
    ids=["pip", "npm", "go", "gem", "conda", "hub"],
)
def test_a_tool_on_the_path_names_its_own(found, tmp_path, name, text):
    prefix = tmp_path / "tools[1]"
    (prefix / name).parent.mkdir(parents=True)
    (prefix / name).write_text(text)
    assert found() == []
    assert found(PATH=f"{prefix}/bin/") == ["a.example:443"]
    assert found(PATH=f"{prefix}/bin", GOPROXY="http://mirror.example")[1:] == ["a.example:443"]
