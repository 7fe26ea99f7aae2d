"""Synthetic outliers for tuning, made from in-distribution images."""

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch import Tensor

from pipeline.support.errors import InputError


def smooth_noise(images: Tensor, seed: int = 0) -> Tensor:
    """Permute the pixels, blur with sd ~ U(1, 2.5), and apply sigmoid(γ(x − ½)) with γ ~ U(5, 30).

    Pixels outside [0, 1], as after normalising, are taken there channel by channel, and the noise is taken back.
    """
    if images.ndim not in (3, 4):
        raise InputError("smooth noise needs images; for other inputs, pass outliers of your own")
    if images.min() < 0 or images.max() > 1:
        axes = (0, -2, -1)
        low = images.amin(axes, keepdim=True).cpu().double()
        high = images.amax(axes, keepdim=True).cpu().double()
        unit = (images.cpu() - low) / (high - low).clamp_min(1e-300)
        return (low + (high - low) * smooth_noise(unit.clamp(0, 1), seed)).to(images.dtype)
    random = np.random.default_rng(seed)
    pixels = images.detach().cpu().float().numpy()
    permuted = random.permuted(pixels.reshape(len(pixels), -1), axis=1).reshape(pixels.shape)
    blurred = np.stack([gaussian_filter(image, random.uniform(1, 2.5), axes=(-2, -1)) for image in permuted])
    contrast = random.uniform(5, 30, (len(pixels), *[1] * (pixels.ndim - 1)))
    return torch.from_numpy(contrast * (blurred - 0.5)).sigmoid().to(images.dtype)
