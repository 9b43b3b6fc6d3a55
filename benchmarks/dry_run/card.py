"""An H100 that JAX's CUDA plugin can compile for, though it is not there."""

from functools import cache, partial

import jax
from jax.experimental import topologies

_LIMITS = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "registers_per_block_limit": 65_536,
    "registers_per_core_limit": 65_536,
    "shared_memory_per_block": 49_152,
    "shared_memory_per_block_optin": 232_448,
    "shared_memory_per_core": 233_472,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 65_535,
    "block_dim_limit_z": 65_535,
    "device_memory_size": 84_929_347_584,
    "memory_bandwidth": 3_352_320_000_000,
    "l2_cache_size": 50 * 2**20,
}


@cache
def on_card():
    """The sharding of an array that lies on the card."""
    limits = " ".join(f"{name}: {value}" for name, value in _LIMITS.items())
    description = f"""
        platform_name: "CUDA"
        device_description_str: "NVIDIA H100 80GB HBM3"
        runtime_version {{ major: 13 }}
        dnn_version_info {{ major: 9 minor: 7 }}
        gpu_device_info {{ cuda_compute_capability {{ major: 9 }} {limits} }}
    """
    cards = topologies.get_topology_desc(platform="cuda", target_config=description, topology="1x1x1").devices
    return jax.NamedSharding(jax.sharding.Mesh(cards, "card"), jax.P())


def compile_for_card(function, *arguments, donate=None, **statics):
    """Only the shapes and types of the `arguments` matter."""
    types = jax.eval_shape(lambda *same: same, *arguments)
    placed = jax.tree.map(lambda leaf: leaf.update(sharding=on_card()), types)
    return jax.jit(partial(function, **statics), donate_argnames=donate, keep_unused=True).lower(*placed).compile()
