"""`teacher.safetensors`: the network that labels each view for the students of a set."""

import json
from os import PathLike
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from decoct.artifact import METADATA_KEY, TEACHER_FILE
from decoct.datasets import DatasetInfo
from decoct.errors import DecoctError
from decoct.settings.networks import NetworkSettings
from decoct_core.host import FolderShelf
from decoct_core.networks.blueprint import Blueprint
from decoct_core.networks.network import Network
from decoct_core.randomness import Stream


def save_teacher(folder: Path, teacher: Network, dataset: DatasetInfo) -> None:
    weights = {name: tensor.cpu().contiguous() for name, tensor in teacher.state_dict().items()}
    about = {"format": 1, "network": teacher.settings.model_dump(), "dataset": dataset.model_dump()}
    FolderShelf(folder).put(TEACHER_FILE, save(weights, {METADATA_KEY: json.dumps(about)}))


def load_teacher(folder: str | PathLike[str], device: torch.device | str = "cpu") -> Network:
    """From the folder of a job's files. Like any student, it takes the set's `preprocess` of the pixels."""
    file = Path(folder, TEACHER_FILE)
    try:
        with safe_open(file, framework="pt") as stored:
            about = json.loads(stored.metadata()[METADATA_KEY])
            blueprint = Blueprint(
                NetworkSettings(**about["network"]), DatasetInfo(**about["dataset"]), torch.device(device)
            )
            teacher = blueprint.build(Stream(0))
            teacher.load_state_dict({name: stored.get_tensor(name) for name in stored.keys()})  # noqa: SIM118
    except (OSError, SafetensorError, ValueError, LookupError, TypeError) as error:
        raise DecoctError(
            f"This set's recipe needs its teacher, and {file} is missing or not whole"
        ) from error
    return teacher
