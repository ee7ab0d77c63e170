"""What a policy asks for that the listeners cannot enforce."""

from collections.abc import Iterator, Sequence

from sandproof_broker.core.listeners import Address, unmapped_uid
from sandproof_broker.core.principals import P, Principals


def mismatches(addresses: Sequence[Address], principals: Principals[P]) -> Iterator[str]:
    """A message for each, with what to do."""
    for name in {one.principal for one in addresses} - {None, *principals.by_name}:
        yield f"a listener names the principal {name!r}, and the policy does not"
    unmapped = unmapped_uid()
    for name, principal in principals.by_name.items():
        if principal.uid is None:
            continue
        if principal.uid == unmapped:
            yield (
                f"{name!r} has uid {unmapped}, which is how the service sees every user outside "
                "its user namespace. Run that sandbox as another user"
            )
        if blind := _blind_listener(addresses, name, has_login=name in principals.logins):
            yield (
                f"the policy ties {name!r} to uid {principal.uid}, and the TCP listener {blind} "
                f"cannot tell a caller's uid. Use --listen {name}=unix:PATH in its place, or "
                "remove `uid` if any user who reaches that address may be this principal"
            )


def _blind_listener(addresses: Sequence[Address], name: str, *, has_login: bool) -> Address | None:
    """A TCP listener that is named for this principal, or is the only place for its login."""
    usable = [one for one in addresses if one.principal in (name, None)]
    logs_in_over_tcp = has_login and not any(one.tells_uid for one in usable)
    blind = (one for one in usable if not one.tells_uid and (one.principal or logs_in_over_tcp))
    return next(blind, None)
