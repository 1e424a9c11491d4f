import re
from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="lil-tf",
    version=re.findall(r'__version__ = "(.+)"', Path("lil_tf/__init__.py").read_text())[0],
    description="Image captioning with LSTM-in-LSTM: train on your photos, serve as one file.",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11,<3.14",  # TensorFlow 2.21 has no wheel for 3.14.
    packages=find_packages(include=["lil_tf*", "training*", "serving*"]),
    package_data={
        "lil_tf": ["py.typed", "general/*", "teaching/replay_buffer.npz", "vision/patch_head.npz"],
        "": ["templates/*", "static/*"],
    },
    install_requires=[
        # The newest TF Serving image is 2.21, and it must know every op of an export.
        "tensorflow>=2.21,<2.22",
        "tensorflow-serving-api>=2.21,<2.22",
        "tensorflow-text>=2.21,<2.22",
        "keras>=3.15.1,<3.16",
        "tensorboard>=2.20,<3",
        "pycocoevalcap>=1.2,<2",
        "numpy>=2,<3",
        "ml-dtypes<0.7",  # TensorFlow imports it, and 0.7 adds half a second to every start.
        "huggingface-hub>=1,<3",
        "safetensors>=0.5,<1",
        "pillow>=11.3",
        "pillow-heif>=1.1,<2",  # Its wheels are GPL: see docs/photos.md. pi-heif lags behind it.
        "lxml>=6,<7",
        "platformdirs>=4,<5",
        "filelock>=4.7,<5",
        "python-calamine>=0.11,<1",  # Earlier ones abort the process on a stray far cell.
        "pyarrow>=23",
        "jinja2>=3.1,<4",
        "tqdm>=4.66,<5",
        "aiohttp>=3.14.5,<4",
        "cloudml-hypertune==0.1.0.dev6",
    ],
    extras_require={
        "parse": ["spacy>=3.8,<3.9"],
        "gpu": ["tensorflow[and-cuda]"],
        "demo": ["scikit-image>=0.25"],
        # `default` has the server of `ray job submit`. See cluster/connection.py before raising it.
        "ray": ["ray[data,default]>=2.61,<2.62"],
        "teacher": ["openai>=2,<4"],
        "ui": ["flask>=3.1,<4"],
        "dev": [
            "datasets",
            "google-cloud-aiplatform",
            "hypothesis",
            "mypy",
            "openpyxl",
            "playwright",
            "psutil",
            "pytest",
            "pytest-xdist",
            "pyyaml",
            "requests",
            "ruff",
            "scipy",
            "types-PyYAML",
        ],
    },
    entry_points={"console_scripts": ["lil-tf = lil_tf.cli:main"]},
)
