"""Which addresses are public, and which hosts are cloud metadata services."""

from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network

from sandproof_schema.tables import targets

Address = IPv4Address | IPv6Address
Host = Address | str

_METADATA = frozenset(map(ip_address, targets.METADATA_ADDRESSES))

# `is_global` says yes to these, in some or all Python versions.
_SPECIAL_PURPOSE = tuple(
    ip_network(text)
    for text in (
        "192.0.0.0/24",
        "192.88.99.0/24",
        "224.0.0.0/4",
        "2001::/23",
        "2002::/16",
        "3fff::/20",
    )
)
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")


def unmapped(address: Address) -> Address:
    """To the kernel, ::ffff:a.b.c.d and a.b.c.d are the same address."""
    if isinstance(address, IPv6Address) and address.ipv4_mapped is not None:
        return address.ipv4_mapped
    return address


def is_public(address: Address) -> bool:
    address = _behind_nat64(address)
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not any(address in network for network in _SPECIAL_PURPOSE)


def is_metadata(host: Host) -> bool:
    if isinstance(host, str):
        return host in targets.METADATA_NAMES
    return _behind_nat64(host) in _METADATA


def _behind_nat64(address: Address) -> Address:
    return IPv4Address(address.packed[-4:]) if address in _NAT64 else address
