"""JAX on the Vulkan device."""

from support import run_python


def test_trains_and_calls_back():
    process = run_python(
        """
        import jax, jax.numpy as jnp, numpy as np

        x = np.random.default_rng(0).standard_normal((64, 24), np.float32)

        def train(w):
            loss = lambda w: jnp.mean((jnp.tanh(x @ w) - x[:, :20] / 4) ** 2)
            step = lambda w, _: (w - jax.grad(loss)(w), loss(w))
            w, losses = jax.lax.scan(step, w, length=10)
            gram = w.T @ w + jnp.eye(20)
            ranks = jax.pure_callback(np.sort, losses, losses)
            return losses, jnp.linalg.solve(gram, w.T), ranks

        start = np.full((24, 20), 0.01, np.float32)
        jitted = jax.jit(train)
        with jax.default_device(jax.devices("cpu")[0]):
            want = jitted(start)
        for _ in range(3):
            got = jitted(start)
            for a, b in zip(got, want):
                np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-6)
        print(got[0].device.device_kind)
        """,
        JAX_PLATFORMS="kiln,cpu",
        KILN_DEVICE="vulkan",
    )
    assert "(vulkan" in process.stdout
