"""Tries a GPU. One that is listed may still be too old for a library, or have too old a driver."""


def gpu_fault(library: str) -> str:
    """Why "torch" or "jax" cannot compute on this process's GPU, or nothing if it can."""
    try:
        if library == "torch":
            import torch

            square = torch.ones(8, 8, device="cuda")
            float((square @ square).sum())
        else:
            import jax

            with jax.default_device(jax.devices("gpu")[0]):
                float((jax.numpy.ones(8) * 2).sum())
    except Exception as error:
        return (str(error).strip() or repr(error)).splitlines()[0][:200].rstrip(". ")
    return ""
