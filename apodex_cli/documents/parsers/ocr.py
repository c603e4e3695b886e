"""Reads the text in a picture, however it is turned, with the PP-OCR models that rapidocr's package holds."""

import math
import os
import socket
from collections.abc import Sequence
from importlib import resources
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from apodex_cli.documents.parsers.reading_order import Piece, in_reading_order

_MODELS = {"Det": "PP-OCRv6_det_small.onnx", "Rec": "PP-OCRv6_rec_small.onnx"}
_MOST_THREADS = 4
_MARGIN = 16
# Finding lines takes time and memory by the pixel, and needs fewer than reading them does.
_SHORT_SIDE, _WIDEST, _STRIP, _OVERLAP = 1100, 2400, 1600, 100
_LEVEL_DEGREES = 0.3
_SAMPLES, _SAMPLE_LENGTH = 4, 10
_SURE, _LEGIBLE = 0.9, 0.7
_SPARSE = 0.7
"""Characters in a stretch as long as the line is high."""

Box = Any
"""Four corners, clockwise from the top left."""


class Recogniser:
    def __init__(self) -> None:
        # Or ONNX Runtime tries to report to its maker. It reads this when it is loaded.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        # Or urllib3, which rapidocr imports, opens a socket to find out.
        socket.has_ipv6 = False
        import onnxruntime
        from rapidocr import RapidOCR

        onnxruntime.disable_telemetry_events()
        folder = resources.files("rapidocr") / "models"
        # Given a model's path, the library never downloads one.
        paths = {f"{task}.model_path": str(folder / name) for task, name in _MODELS.items()}
        self._engine: Any = RapidOCR(
            params={
                **paths,
                "Global.log_level": "critical",
                "Global.use_cls": False,
                "Global.use_rec": False,
                "Global.max_side_len": 2 * _WIDEST,
                "Det.limit_side_len": 2 * _MARGIN,
                # A batch pads each line to the longest.
                "Rec.rec_batch_num": 1,
                "EngineConfig.onnxruntime.intra_op_num_threads": min(os.cpu_count() or 1, _MOST_THREADS),
            }
        )

    def read(self, picture: Image.Image) -> str:
        """Takes an RGB picture."""
        paper: Any = picture.resize((1, 1), Image.Resampling.BOX).getpixel((0, 0))
        picture = ImageOps.expand(picture, _MARGIN, paper)
        boxes = self._boxes(picture)
        if abs(slant := _slant(boxes)) > _LEVEL_DEGREES:
            picture = picture.rotate(slant, Image.Resampling.BICUBIC, expand=True, fillcolor=paper)
            boxes = self._boxes(picture)
        if not boxes:
            return ""
        crops = self._engine.crop_text_regions(_pixels(picture), boxes)
        if self._is_upside_down(crops):
            boxes, crops = [-box for box in boxes], [np.rot90(crop, 2) for crop in crops]
        pieces = (self._piece(box, crop) for box, crop in zip(boxes, crops, strict=True))
        return in_reading_order([piece for piece in pieces if piece.text])

    def _boxes(self, picture: Image.Image) -> list[Box]:
        """A long picture is searched in strips."""
        scale = min(1, _SHORT_SIDE / min(picture.size), _WIDEST / picture.width)
        small = _pixels(ImageOps.scale(picture, scale, Image.Resampling.LANCZOS))
        boxes = []
        for top in range(0, len(small), _STRIP):
            start = max(top - _OVERLAP, 0)
            found = self._engine(small[start : top + _STRIP + _OVERLAP]).boxes
            moved = () if found is None else found + np.array([0, start])
            boxes += [box / scale for box in moved if top <= box[:, 1].mean() < top + _STRIP]
        return [box.astype(np.float32) for box in boxes]

    def _is_upside_down(self, crops: Sequence[Any]) -> bool:
        longest = sorted(crops, key=lambda crop: crop.shape[1] / len(crop))[-_SAMPLES:]
        samples = [crop[:, : _SAMPLE_LENGTH * len(crop)] for crop in longest]
        upright, turned = (sum(self._line(np.rot90(each, turns))[1] for each in samples) for turns in (0, 2))
        return turned - upright > (1 - _SURE) / 2 * len(samples)

    def _piece(self, box: Box, crop: Any) -> Piece:
        (left, top), (right, bottom) = box.min(axis=0), box.max(axis=0)
        text, score = self._line(crop)
        if bottom - top >= 1.5 * (right - left):
            # The label of an axis runs either way, and a narrow digit only looks as if it stood on end.
            others = (self._line(np.rot90(crop, turns)) for turns in (2, 3))
            text, score = max((text, score), *others, key=lambda reading: reading[1])
        length = crop.shape[1] / len(crop)
        if score < _LEGIBLE or not text:
            text = "[illegible]" if length > 2 else ""
        # The model passes over the letters of an alphabet that it does not know, and stays sure of the rest.
        elif score < _SURE or len("".join(text.split())) < _SPARSE * (length - 2):
            text += " [?]"
        return Piece(text, left, top, right, bottom)

    def _line(self, crop: Any) -> tuple[str, float]:
        result = self._engine.recognize_txt([np.ascontiguousarray(crop)])
        return result.txts[0].strip(), result.scores[0]


def _pixels(picture: Image.Image) -> Any:
    """In the library's order, blue first."""
    return np.ascontiguousarray(np.asarray(picture)[:, :, ::-1])


def _slant(boxes: Sequence[Box]) -> float:
    """The degrees by which most of the text runs downhill, from -45 to 135."""
    lines = []
    for box in boxes:
        short, long = sorted((box[1] - box[0], box[3] - box[0]), key=lambda side: math.hypot(*side))
        if (length := math.hypot(*long)) > 2 * math.hypot(*short):
            lines.append(((math.degrees(math.atan2(long[1], long[0])) + 45) % 180 - 45, length))
    if not lines:
        return 0
    angles, lengths = zip(*lines, strict=True)
    return float(np.quantile(angles, 0.5, weights=lengths, method="inverted_cdf"))
