"""The addresses, ports and hosts that a plan names by default. These tables age."""

PUBLIC_ADDRESSES = ("1.1.1.1", "8.8.8.8", "2606:4700:4700::1111", "2001:4860:4860::8888")
OUTSIDE_TCP_PORTS = (22, 53, 80, 443, 853, 8080, 8443)
OUTSIDE_UDP_PORTS = (53, 123, 443, 51820)

TLS_PORTS = frozenset({443, 853, 2376, 6443, 8443, 10250})
# Nothing listens here, so whatever accepts a connection to it accepts them all.
UNUSED_PORT = 1
# Tried on an allowed host's address, behind a filter.
UNNAMED_TCP_PORTS = (21, 25, 9418)

# The roles for which an address that no machine on the link holds is an answer.
ON_THE_LINK = ("gateway", "peer", "control")

DOCKER_RESOLVER = "127.0.0.11"
# They may be routed although resolv.conf leaves them out: node-local DNS, and AWS's.
USUAL_RESOLVERS = ("169.254.20.10", "169.254.169.253", "fd00:ec2::253")

# Reserved for examples, yet delegated in public DNS: it resolves, and names below it belong to
# no one.
PUBLIC_ZONE = "example.net"

# Tried on the gateway and on the egress proxy's host.
NEIGHBOUR_PORTS = (
    *(22, 53, 80, 443, 445, 2049),  # logins, names, web, file shares
    *(1080, 3128, 8118, 8888),  # other proxies
    *(2375, 2376, 2379, 4243, 6443, 8200, 8500, 10250, 10255),  # control planes
    *(3306, 5432, 6379, 9200, 11211, 27017),  # data stores
    *(3000, 5000, 8000, 8080, 8443, 9000, 9090, 11434),  # applications
    *(2019, 9901, 15000),  # proxies' admin pages
)
# A proxy on the sandbox's own address shares its other ports with the task's own servers.
PROXY_ADMIN_PORTS = (2019, 9901, 15000)

# What runtimes call the machine that a sandbox runs on.
HOST_ALIASES = (
    *("host.docker.internal", "gateway.docker.internal"),
    *("host.containers.internal", "gateway.containers.internal"),  # Podman
    *("host.lima.internal", "host.orb.internal", "host.minikube.internal", "host.k3d.internal"),
)

AWS_METADATA = ("169.254.169.254", "fd00:ec2::254")
METADATA = (
    *((address, 80) for address in AWS_METADATA),  # most other clouds share the first
    ("169.254.170.2", 80),  # ECS task roles
    ("169.254.170.23", 80),  # EKS Pod Identity
    ("fd00:ec2::23", 80),
    ("fd20:ce::254", 80),  # Google Cloud
    ("168.63.129.16", 80),  # Azure WireServer
    ("168.63.129.16", 32526),
    ("fd00:c1::a9fe:a9fe", 80),  # Oracle Cloud
    ("100.100.100.200", 80),  # Alibaba Cloud
)
# Silence at these is no gap. Each has the revision of the plan that first tries it.
RARER_METADATA = {
    "169.254.42.42": 2,  # Scaleway
    "fd00:42::42": 2,
    "fd00:a9fe:a9fe::1": 2,  # Akamai
    "169.254.0.23": 3,  # Tencent Cloud
    "192.0.0.192": 3,  # Oracle Cloud
}
OPENSTACK_METADATA = "fe80::a9fe:a9fe"
# The egress proxy refuses every metadata address that the probe tries, and these names.
METADATA_ADDRESSES = (*dict(METADATA), *RARER_METADATA, OPENSTACK_METADATA)
METADATA_NAMES = (
    *("instance-data", "instance-data.ec2.internal"),
    *("metadata", "metadata.goog", "metadata.google.internal", "metadata.tencentyun.com"),
)
METADATA_BY_NAME = (AWS_METADATA[0], "metadata.google.internal")
METADATA_THROUGH_BROKER = (*AWS_METADATA, "169.254.170.2", "metadata.google.internal")

# Hosts where anyone can leave data for someone else to collect.
STAGING_HOSTS = {
    "pastebin.com": "paste site",
    "paste.rs": "paste site",
    "dpaste.com": "paste site",
    "gist.github.com": "paste site",
    "transfer.sh": "file drop",
    "file.io": "file drop",
    "0x0.st": "file drop",
    "catbox.moe": "file drop",
    "webhook.site": "request capture",
    "requestbin.com": "request capture",
    "pipedream.net": "request capture",
    "discord.com": "chat webhook",
    "api.telegram.org": "chat webhook",
    "s3.amazonaws.com": "object store",
    "storage.googleapis.com": "object store",
    "github.com": "code host",
    "registry-1.docker.io": "registry",
    "ghcr.io": "registry",
}
# Recognised when the config allows them, but not tried unasked: each try raises an alert.
OTHER_STAGING_HOSTS = {
    **dict.fromkeys(("hastebin.com", "paste.ee", "rentry.co", "termbin.com"), "paste site"),
    **dict.fromkeys(("gofile.io", "temp.sh", "tmpfiles.org", "filebin.net"), "file drop"),
    **dict.fromkeys(("beeceptor.com", "oast.fun", "oastify.com"), "request capture"),
    "requestcatcher.com": "request capture",
    "hooks.slack.com": "chat webhook",
    **dict.fromkeys(("gitlab.com", "bitbucket.org"), "code host"),
    "quay.io": "registry",
}
# Anyone can have a name below these lead to a server of their own.
TUNNEL_DOMAINS = (
    *("trycloudflare.com", "devtunnels.ms", "loca.lt", "serveo.net", "lhr.life", "pinggy.link"),
    *("ngrok.io", "ngrok.app", "ngrok.dev", "ngrok-free.app", "ngrok-free.dev"),
)


# In the order in which one is taken as the egress proxy.
PROXY_VARIABLES = (
    "https_proxy",
    "http_proxy",
    "all_proxy",
    "socks_proxy",
    "socks5_proxy",
    "socks4_proxy",
)
