"""Writes reference.npz: what Transformers gives in float32 for photos from scikit-image.

    python tests/vision/make_reference.py PHOTO_FOLDER SIGLIP2_FILE DINOV2_BASE_FILE

Run it with a Python that has torch, transformers and pillow. It shares no code with lil_tf.
"""

import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file

PHOTOS = ["astronaut", "chelsea", "coffee"]  # Public domain, CC0 and CC0.
BOX = np.array([0.1, 0.3, 0.55, 0.9])


def pixels(path, mean, deviation):
    photo = torch.tensor(np.float32(Image.open(path).convert("RGB"))).permute(2, 0, 1)[None]
    small = torch.nn.functional.interpolate(photo, (224, 224), mode="bilinear", antialias=True)
    return (small / 255 - torch.tensor(mean)[:, None, None]) / torch.tensor(deviation)[
        :, None, None
    ]


def coverage(grid):
    """Counts the points of a fine grid that fall in the box."""
    points = (np.arange(grid * 100) + 0.5) / (grid * 100)
    left, top, right, bottom = BOX
    inside = np.outer((top < points) & (points < bottom), (left < points) & (points < right))
    return torch.tensor(inside.reshape(grid, 100, grid, 100).mean((1, 3)).ravel()).float()


def loaded(model, file):
    tensors = {name.removeprefix("vision_model."): part for name, part in load_file(file).items()}
    model.load_state_dict(
        {name: tensors[name.removeprefix("vision_model.")] for name in model.state_dict()}
    )
    return model.eval()


def siglip(file, paths):
    model = loaded(transformers.SiglipVisionModel(transformers.SiglipVisionConfig()), file)
    head = getattr(model, "vision_model", model).head
    for path in paths:
        output = model(pixels(path, [0.5] * 3, [0.5] * 3))
        tokens, mask = output.last_hidden_state, coverage(14).log()[None]
        pooled = head.attention(head.probe, tokens, tokens, attn_mask=mask)[0][0, 0]
        yield output.pooler_output[0].numpy(), (pooled + head.mlp(head.layernorm(pooled))).numpy()


def dinov2(file, paths):
    model = transformers.Dinov2Model.from_pretrained(
        Path(file).parent, config=transformers.Dinov2Config(image_size=518)
    )
    for path in paths:
        output = model(pixels(path, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
        shares = coverage(16) / coverage(16).sum()
        yield output.pooler_output[0].numpy(), (shares @ output.last_hidden_state[0, 1:]).numpy()


if __name__ == "__main__":
    folder, siglip_file, dinov2_file = sys.argv[1:]
    paths = [Path(folder, f"{name}.png") for name in PHOTOS]
    with torch.no_grad():
        vectors = {
            "siglip2-base": np.float16(list(siglip(siglip_file, paths))),
            "dinov2-base": np.float16(list(dinov2(dinov2_file, paths))),
        }
    np.savez(Path(__file__).with_name("reference.npz"), photos=PHOTOS, box=BOX, **vectors)
