import io

import cv2
import numpy as np
import pytest
from mmcv.image import imfrombytes
from PIL import Image, ImageCms, ImageOps

from mmhand.errors import InputError
from mmhand.media.images import image_size, read_image
from mmhand.media.video import open_video

PICTURE = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
DARK = PICTURE // 8


def jpeg(**options):
    buffer = io.BytesIO()
    Image.fromarray(PICTURE).save(buffer, "JPEG", **options)
    return buffer.getvalue()


def save_16_bits(path, values):
    assert cv2.imwrite(str(path), np.asarray(values, np.uint16)[..., ::-1])
    return path


def assert_read_as_mmcv_does(path):
    expected = imfrombytes(path.read_bytes(), channel_order="rgb")
    np.testing.assert_array_equal(read_image(path), expected)
    assert image_size(path) == expected.shape[1::-1]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".bmp"])
def test_turned_pictures_are_read_as_mmcv_does(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(PICTURE).save(tmp_path / f"a{suffix}", exif=exif)
    assert_read_as_mmcv_does(tmp_path / f"a{suffix}")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_webp_is_upright_with_any_opencv(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(PICTURE).save(tmp_path / "a.webp", exif=exif, lossless=True)
    with Image.open(tmp_path / "a.webp") as stored:
        upright = ImageOps.exif_transpose(stored)
    np.testing.assert_array_equal(read_image(tmp_path / "a.webp"), upright)
    assert image_size(tmp_path / "a.webp") == upright.size


@pytest.mark.parametrize(
    "name",
    ["RGB.webp", "L.jpg", "CMYK.jpg", "1.png", "L.png", "LA.png", "P.png", "RGBA.png", "RGBA.tif"],
)
def test_other_colour_modes_are_read_as_mmcv_does(tmp_path, name):
    Image.fromarray(DARK).convert(name.split(".")[0]).save(tmp_path / name)
    assert_read_as_mmcv_does(tmp_path / name)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".bmp"])
def test_a_picture_cut_anywhere_is_refused(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    Image.fromarray(PICTURE).save(path)
    content = path.read_bytes()
    for length in range(0, len(content) - 8, 37):
        path.write_bytes(content[:length])
        cause = "is cut short" if length > 700 and suffix != ".webp" else ""
        with pytest.raises(InputError, match=rf"a\{suffix}: {cause}"):
            image_size(path)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("rest", [b"", bytes(2000)], ids=["nothing", "zeros"])
def test_a_thumbnails_end_is_not_the_pictures(tmp_path, progressive, rest):
    content = jpeg(comment=jpeg(quality=5), progressive=progressive)
    (tmp_path / "a.jpg").write_bytes(content[:-300] + rest)
    with pytest.raises(InputError, match=r"a\.jpg: is cut short"):
        read_image(tmp_path / "a.jpg")


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize(
    "trailer", [bytes(5000), b"\0\0\0\x18ftypmp42" + PICTURE.tobytes()], ids=["padding", "motion"]
)
def test_bytes_after_a_picture_do_no_harm(tmp_path, suffix, trailer):
    path = tmp_path / f"a{suffix}"
    Image.fromarray(PICTURE).save(path)
    clean = read_image(path)
    path.write_bytes(path.read_bytes() + trailer)
    np.testing.assert_array_equal(read_image(path), clean)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("picture", [PICTURE, DARK], ids=["bright", "dark"])
def test_deeper_values_give_the_8_bit_picture(tmp_path, suffix, bits, picture):
    shifted = picture.astype(int) << bits - 8
    for values in (shifted, np.round(picture * ((2**bits - 1) / 255))):
        path = save_16_bits(tmp_path / f"a{suffix}", values)
        np.testing.assert_array_equal(read_image(path), picture)


def with_noise(picture, bits):
    low = np.random.default_rng(1).integers(0, 2 ** (bits - 8), picture.shape)
    return (picture.astype(int) << bits - 8) + low


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_dark_frame_takes_its_folders_depth(tmp_path, bits):
    pictures = [DARK, PICTURE, DARK // 8, DARK * 0]
    for number, picture in enumerate(pictures):
        save_16_bits(tmp_path / f"{number}.png", with_noise(picture, bits))
    np.testing.assert_array_equal(read_image(tmp_path / "1.png"), PICTURE)
    np.testing.assert_array_equal(open_video(tmp_path).read([2])[0], pictures[2])
    np.testing.assert_array_equal(list(open_video(tmp_path).frames()), pictures)


def test_a_dark_picture_with_a_colour_profile_stays_dark(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    grey = with_noise(DARK, 16)[..., 0].astype(np.uint16)
    Image.fromarray(grey).save(tmp_path / "a.png", icc_profile=profile)
    np.testing.assert_array_equal(read_image(tmp_path / "a.png")[..., 1], DARK[..., 0])


def test_floating_point_pictures_are_refused(tmp_path):
    Image.fromarray(PICTURE[..., 0] / np.float32(255)).save(tmp_path / "a.tif")
    with pytest.raises(InputError, match=r"a\.tif: "):
        read_image(tmp_path / "a.tif")
