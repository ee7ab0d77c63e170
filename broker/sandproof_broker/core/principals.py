"""Who a caller is. A listener, a uid or a login names a principal, whose conditions must hold."""

import base64
import hashlib
import hmac
from collections.abc import Mapping, Sequence
from typing import Annotated, Generic, TypeVar

from pydantic import BeforeValidator, Field

from sandproof_broker.core.listeners import Caller
from sandproof_broker.refusals import Cause, Refusal
from sandproof_schema.support.model import Digest, Model

Name = Annotated[str, Field(pattern=r"^[^\s:=\x00-\x1f\x7f]{1,200}$")]
MOST_PER_SECOND = 10**9
Rate = Annotated[int, Field(gt=0, le=MOST_PER_SECOND)]
AnyCaseDigest = Annotated[Digest, BeforeValidator(lambda value: str(value).lower())]


class Principal(Model):
    name: Name
    uid: Annotated[int, Field(ge=0)] | None = None
    max_connections: Annotated[int, Field(gt=0)] = 1024
    rate_limit: Rate | None = None
    burst: Rate | None = None


P = TypeVar("P", bound=Principal)


def distinct(principals: list[P]) -> list[P]:
    for key in ("name", "uid"):
        values = [value for one in principals if (value := getattr(one, key)) is not None]
        if len(set(values)) < len(values):
            raise ValueError(f"two of them have the same {key}")
    return principals


class Principals(Generic[P]):
    def __init__(self, principals: Sequence[P], logins: Mapping[str, str] | None = None) -> None:
        """`logins` has the digest of the password of each principal that needs one."""
        self.by_name = {one.name: one for one in principals}
        self.logins = logins or {}
        self._name_by_uid = {one.uid: one.name for one in principals if one.uid is not None}

    def identify(self, caller: Caller, login: bytes | None = None) -> P:
        """The only way to a principal, so that no listener skips a condition. Raises Refusal."""
        # The connection comes first, so that a stolen login cannot change who a caller is.
        name, uid = caller.listeners_principal, caller.uid
        if name is None and uid is not None:
            name = self._name_by_uid.get(uid)
        if name is None and self.logins:
            name = _logged_in(login, self.logins)
        principal = self.by_name.get(name or "")
        if principal is None or principal.uid not in (None, uid):
            raise Refusal(Cause.UNKNOWN_PRINCIPAL)
        if name in self.logins and _logged_in(login, self.logins) != name:
            raise Refusal(Cause.LOGIN_WRONG)
        return principal

    def of_connection(self, caller: Caller) -> P | None:
        """Who the caller is before it has sent anything."""
        try:
            return self.identify(caller)
        except Refusal:
            return None


def _logged_in(header: bytes | None, digests: Mapping[str, str]) -> str:
    """The principal that a Basic login proves."""
    if header is None:
        raise Refusal(Cause.LOGIN_MISSING)
    scheme, _, encoded = header.partition(b" ")
    try:
        user, _, password = base64.b64decode(encoded).partition(b":")
        name = user.decode()
    except ValueError:
        raise Refusal(Cause.LOGIN_WRONG) from None
    matches = hmac.compare_digest(hashlib.sha256(password).hexdigest(), digests.get(name, ""))
    if not matches or scheme.lower() != b"basic":
        raise Refusal(Cause.LOGIN_WRONG)
    return name
