"""Makes the large models that the slow tests and the benchmarks use.

    pip install torch timm transformers onnx onnxscript onnxruntime pillow tensorflow-cpu
    python tools/export_large_models.py FOLDER [MODEL...]

The weights come from Hugging Face. Each ONNX model has a free batch size. A file that exists is left as it is.
"""

import argparse
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

PHOTOS = Path(__file__).resolve().parents[2] / "shared" / "photos" / "labelled"
CALIBRATION_PHOTOS = 16


def export_classifier(network: Any, path: Path) -> None:
    import torch

    torch.onnx.export(
        network.eval(),
        (torch.randn(2, 3, 224, 224),),
        str(path),
        input_names=["image"],
        output_names=["logits"],
        dynamic_shapes=({0: torch.export.Dim("batch")},),
        external_data=False,
    )


def from_timm(name: str) -> Callable[[Path], None]:
    def export(path: Path) -> None:
        import timm

        export_classifier(timm.create_model(name, pretrained=True), path)

    return export


def vit_base(path: Path) -> None:
    from transformers import ViTForImageClassification

    export_classifier(ViTForImageClassification.from_pretrained("google/vit-base-patch16-224"), path)


def calibration_images() -> Iterator[dict[str, Any]]:
    from PIL import Image

    photos = sorted(PHOTOS.glob("*.jp*g"))[:CALIBRATION_PHOTOS]
    if not photos:
        raise SystemExit(f"calibration needs JPEG photos in {PHOTOS}")
    for photo in photos:
        pixels = np.asarray(Image.open(photo).convert("RGB").resize((224, 224))) / 255
        pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        yield {"image": pixels.transpose(2, 0, 1)[None].astype(np.float32)}


def int8_of(source: str) -> Callable[[Path], None]:
    def quantize(path: Path) -> None:
        from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

        images = calibration_images()

        class Reader(CalibrationDataReader):  # type: ignore[misc]
            def get_next(self) -> dict[str, Any] | None:
                return next(images, None)

        # Unsigned activations with signed weights are ONNX Runtime's fastest form on x86.
        quantize_static(make(source, path.parent), path, Reader(), per_channel=True, activation_type=QuantType.QUInt8)

    return quantize


def f16_of(source: str) -> Callable[[Path], None]:
    def convert(path: Path) -> None:
        from onnxruntime.transformers.float16 import convert_float_to_float16

        path.write_bytes(convert_float_to_float16(str(make(source, path.parent))).SerializeToString())

    return convert


def from_minilm_repository(name: str) -> Callable[[Path], None]:
    def download(path: Path) -> None:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}"), path)

    return download


def gru100(path: Path) -> None:
    import tensorflow as tf

    tf.keras.utils.set_random_seed(0)
    layers = [tf.keras.Input((100, 40), batch_size=1), tf.keras.layers.GRU(128), tf.keras.layers.Dense(12)]
    path.write_bytes(tf.lite.TFLiteConverter.from_keras_model(tf.keras.Sequential(layers)).convert())


MAKERS = {
    "mobilenet_v2.onnx": from_timm("mobilenetv2_100.ra_in1k"),
    "mobilenet_v2_int8.onnx": int8_of("mobilenet_v2.onnx"),
    "mobilenet_v2_f16.onnx": f16_of("mobilenet_v2.onnx"),
    "resnet50.onnx": from_timm("resnet50.a1_in1k"),
    "resnet50_int8.onnx": int8_of("resnet50.onnx"),
    "vit_base.onnx": vit_base,
    "minilm.onnx": from_minilm_repository("model.onnx"),
    "minilm_int8.onnx": from_minilm_repository("model_quantized.onnx"),
    "gru100.tflite": gru100,
}


def make(name: str, folder: Path) -> Path:
    path = folder / name
    if not path.exists():
        unfinished = path.with_stem(f"{path.stem}.unfinished")
        MAKERS[name](unfinished)
        unfinished.rename(path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"any of {', '.join(MAKERS)}; by default all")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(MAKERS):
        parser.error(f"no such model: {', '.join(sorted(unknown))}")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.models or MAKERS:
        print(make(name, arguments.folder))


if __name__ == "__main__":
    main()
