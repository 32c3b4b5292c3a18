"""The JAX row."""

import jax
import jax.numpy as jnp
from serving import Sampler, median_time, serve

Weights = list[jax.Array]


def loss(weights: Weights, x: jax.Array) -> jax.Array:
    for weight in weights:
        x = jnp.tanh(x @ weight)
    return jnp.mean(jnp.square(x))


@jax.jit
def descend(weights: Weights, x: jax.Array) -> Weights:
    return [weight - 0.01 * slope for weight, slope in zip(weights, jax.grad(loss)(weights, x), strict=True)]


def training() -> Sampler:
    """A compiled training step of a network of eight layers."""
    x = jnp.sin(jnp.arange(2048 * 2048, dtype=jnp.float32)).reshape(2048, 2048).astype(jnp.bfloat16)
    start = [x * (0.01 + layer / 1000) for layer in range(8)]

    def ten_steps() -> None:
        weights = start
        for _ in range(10):
            weights = descend(weights, x)
        jax.block_until_ready(weights)

    return lambda: median_time(ten_steps, 5) / 10


if __name__ == "__main__":
    jnp.ones(1).block_until_ready()
    serve(training)
