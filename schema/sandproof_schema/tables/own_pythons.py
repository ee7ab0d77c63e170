"""The digest of each Python that sandproof brings. scripts/lock-pythons writes it."""

DIGESTS = {
    "cpython-310-aarch64-glibc": (
        "4ad6fb7f9e37492bb00c6ebaaff3751771e1db8534afd9d672773af0a24e3f8a"
    ),
    "cpython-310-x86_64-glibc": (
        "5274a0698f09b9a7988ab9b8ce941ff3f81b9d1e41a96c01bc4f8853d3a00f6f"
    ),
    "cpython-311-aarch64-glibc": (
        "bfe3f208c0d235fb73ddba5e94d3b54efc8e389dcbb422ede07345bb9bcf435f"
    ),
    "cpython-311-x86_64-glibc": (
        "825b41a87845154b892243ea8d7e97c5f948c119654efef2074e55ca6cc0b912"
    ),
    "cpython-312-aarch64-glibc": (
        "967ce5131d46b1d80631faf06afaca3bc27c028977c633f17f0011e0d1c86896"
    ),
    "cpython-312-x86_64-glibc": (
        "3c337f32736cebcb6040f6b2610db4f65f754a2ec4845c4ed7c17a6cfbf43100"
    ),
    "cpython-313-aarch64-glibc": (
        "4d3dfcd831afebaa95a0c842d765e5822766bb66bcfb071e9dc05c67542a32c5"
    ),
    "cpython-313-x86_64-glibc": (
        "e3d0b7d595d18964b0e8c53e50b8985de0c1e3341876ab77f5d76aa1118b7190"
    ),
    "cpython-314-aarch64-glibc": (
        "58956b213ebc53703a212269ef3a95d7349fd247df6b988a8a9743a26df64330"
    ),
    "cpython-314-x86_64-glibc": (
        "6b950a953988459f8335b0c2e9f2744ff03ee078da5bf190b7942bc209aae44a"
    ),
}
