"""The digest of each Python that sandproof brings. scripts/lock-pythons writes it."""

DIGESTS = {
    "cpython-310-aarch64-glibc": (
        "26087b23ca8515dd7218bc98af9da3b1b2aa84b893f6e281b2b762cb81b561c5"
    ),
    "cpython-310-x86_64-glibc": (
        "5274a0698f09b9a7988ab9b8ce941ff3f81b9d1e41a96c01bc4f8853d3a00f6f"
    ),
    "cpython-311-aarch64-glibc": (
        "e57b9adfce95fefb89fe68f2b0d16dc9307c64d899fe7f701dbb673a170b6a40"
    ),
    "cpython-311-x86_64-glibc": (
        "825b41a87845154b892243ea8d7e97c5f948c119654efef2074e55ca6cc0b912"
    ),
    "cpython-312-aarch64-glibc": (
        "2230e2a9f6d0b6185d644a3626cb31c38797cd2ab2d70143a166251876296bc1"
    ),
    "cpython-312-x86_64-glibc": (
        "3c337f32736cebcb6040f6b2610db4f65f754a2ec4845c4ed7c17a6cfbf43100"
    ),
    "cpython-313-aarch64-glibc": (
        "4608ebc87ecd954f23a7925dccfb071970cf49908b228c06bf6b423ed62ff9a1"
    ),
    "cpython-313-x86_64-glibc": (
        "e3d0b7d595d18964b0e8c53e50b8985de0c1e3341876ab77f5d76aa1118b7190"
    ),
    "cpython-314-aarch64-glibc": (
        "b084333831db390c96bf3e70f8267d315177e07587fcd943872cf57aceaa1d48"
    ),
    "cpython-314-x86_64-glibc": (
        "6b950a953988459f8335b0c2e9f2744ff03ee078da5bf190b7942bc209aae44a"
    ),
}
