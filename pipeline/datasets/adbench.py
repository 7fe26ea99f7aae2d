"""ADBench's classical tables (Han, Hu, Huang, Jiang and Zhao), from the data folder or from the web."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.core.types import Provenance
from pipeline.datasets.download import Remote, download
from pipeline.support.errors import DataUnavailableError, InputError, require_choice
from pipeline.support.files import file_hash
from pipeline.support.text import listed

MIRRORS = (
    "https://raw.githubusercontent.com/Minqi824/ADBench/3dac8221081e190f157d78e93bfa8867f90d0965"
    "/adbench/datasets/Classical/",
)
# The address names one commit. A file whose MD5 we lack is checked by its structure alone.
CHECKSUMS = {
    "1_ALOI": "c96b1210dc07e39e1b89a34ed0a59dff",
    "2_annthyroid": None,
    "3_backdoor": None,
    "4_breastw": "96e58457dfc23008bed3c92aa588508f",
    "5_campaign": None,
    "6_cardio": "3724aeab845964e929fd8d3d95475490",
    "7_Cardiotocography": None,
    "8_celeba": "9a8d16006073a83c9036e56cd12418b1",
    "9_census": None,
    "10_cover": None,
    "11_donors": "b080142231908238da79d1c71cb95216",
    "12_fault": None,
    "13_fraud": None,
    "14_glass": "5ba1269dcdf614f36324214a3bc37d22",
    "15_Hepatitis": None,
    "16_http": "76dc1779321ca38667d220340d0b5292",
    "17_InternetAds": None,
    "18_Ionosphere": "94f5d86d158c4d7b22d980c0e0960a5f",
    "19_landsat": None,
    "20_letter": "318aba5ebfad6434caad90f32e95c90e",
    "21_Lymphography": None,
    "22_magic.gamma": "09c97bfd1ec25f490511e1107592db14",
    "23_mammography": None,
    "24_mnist": "860892dc3da88d8e057d0968db2c86c3",
    "25_musk": None,
    "26_optdigits": "1736a110a5b69527d07d65eaac6f28cb",
    "27_PageBlocks": None,
    "28_pendigits": "fbb543e7858febad363f41067c2e68d2",
    "29_Pima": None,
    "30_satellite": "8a6ac72b1cdc1174f255af1400ac6f2f",
    "31_satimage-2": None,
    "32_shuttle": "e9a3feba52aae57bfa914accf65a049a",
    "33_skin": None,
    "34_smtp": "c2413c8c03f4805f9c179686d37a175e",
    "35_SpamBase": None,
    "36_speech": None,
    "37_Stamps": "3cb876b34ad5b70e59a4f98e8b463f28",
    "38_thyroid": None,
    "39_vertebral": "8ae9ac06c4acb82e1dc65b873e85ebea",
    "40_vowels": None,
    "41_Waveform": "d161d021b16af3e87ce8c48e6bf9ab70",
    "42_WBC": None,
    "43_WDBC": "00be8f7a21c461d68152a9db0b16875c",
    "44_Wilt": None,
    "45_wine": "4bbdc5cb37197239b385fbfc2c50b03b",
    "46_WPBC": None,
    "47_yeast": "0949fba2331639eb47b6889dcd6ff764",
}


@dataclass(frozen=True)
class AnomalySets:
    """Tables whose rows are labelled as normal or as anomalies. Each is read when it is asked for."""

    files: dict[str, Path]
    provenance: Provenance

    def read(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The rows, and whether each is an anomaly."""
        path = self.files[name]
        try:
            with np.load(path, allow_pickle=False) as arrays:
                x, y = arrays["X"].astype(float), arrays["y"].ravel()
        except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is no ADBench file with the arrays X and y ({error}); delete it") from error
        if x.ndim != 2 or len(x) != len(y) or not np.isfinite(x).all() or set(np.unique(y)) != {0, 1}:
            raise InputError(f"{path} must hold finite rows X, and for each a y of 0 or 1, with both present")
        return x, y == 1

    def split(self, name: str, test_rows: int | None, seed: int) -> list[np.ndarray]:
        """Half the normal rows, to train on; at most `test_rows` of the other half; and as many of the anomalies."""
        x, is_anomaly = self.read(name)
        random = np.random.default_rng(seed)
        train, normal = np.array_split(random.permutation(np.flatnonzero(~is_anomaly)), 2)
        anomalies = random.permutation(np.flatnonzero(is_anomaly))
        return [x[train], x[normal[:test_rows]], x[anomalies[:test_rows]]]


def adbench(root: str | Path, sets: Sequence[str] | None = None) -> AnomalySets:
    """`sets` are names such as 45_wine. By default they are all 47, and any other NPZ file in the folder."""
    folder = Path(root).expanduser() / "adbench"
    on_disk = sorted(path.stem for path in folder.glob("*.npz"))
    known = list(dict.fromkeys([*CHECKSUMS, *on_disk]))
    files = {}
    provenance = Provenance()
    failure = ""
    for name in known if sets is None else map(str, sets):
        require_choice("ADBench set", name, known)
        path = folder / f"{name}.npz"
        # One failure stands for the rest, each of which would wait for its own time-out.
        if not path.is_file() and not failure:
            try:
                download([Remote(MIRRORS, path.name, CHECKSUMS[name])], folder)
            except DataUnavailableError as error:
                failure = str(error)
        if path.is_file():
            files[name] = path
            provenance.hashes[name] = file_hash(path)
        else:
            provenance.absent.append(name)
    if not files:
        raise DataUnavailableError(f"no ADBench set is on disk and {failure}. Put their NPZ files in {folder}.")
    if provenance.absent:
        provenance.notes.append(f"Not in {folder}, and {failure}: {listed(provenance.absent, 50)}.")
    return AnomalySets(files, provenance)
