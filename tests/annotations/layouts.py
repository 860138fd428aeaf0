"""Small synthetic copies of Ego-Bi, FPHA and H2O, in their owners' layouts."""

import numpy as np
import openpyxl

from mmhand.media.images import write_image
from mmhand.synthetic import painting
from tests.helpers import as_poses, turning_hand
from tests.media.numbered import numbered_frame

FRAMES = 12
ANGLES = np.linspace(0, 1.1, FRAMES)


def _frames(folder, pattern):
    for number in range(FRAMES):
        write_image(folder / pattern.format(number), numbered_frame(number, painting.SIZE))


def _poses(root, name, sign):
    as_poses(turning_hand(sign * ANGLES)).save(root / "poses" / f"{name}.poses.npz")


def write_ego_bi(root, right_hand="0-4:1, 5-12;56"):
    data = root / "data_MHAV"
    workbook = openpyxl.Workbook()
    workbook.active.append(["DATA_MHAV", "L", "R", "object"])
    for action, sign in (("screw", 1), ("unscrew", -1)):
        for subject in ("jl", "HG"):
            name = f"{action}_woodChunk-bolt_allenKey_{subject}"
            folder = (
                data / action / subject.lower() / name / "RGB_undistorted" / "processed_270_480"
            )
            _frames(folder, "RGB_undistorted_{}.jpg")
            _poses(root, name, sign)
            workbook.active.append([f"{name} ", "0-11:-1", right_hand, "31, 34" if sign > 0 else 3])
    workbook.save(data / "annotation_0620_final.xlsx")
    (data / "action_info.txt").write_text("13 screw\n12 saw\n18 unscrew\n")
    (data / "object_tool_id.txt").write_text("3 bolt\n31 woodChunk\n34 allenKey\n")
    return root


def write_fpha(root):
    lines = []
    # For each of FPHA's joints, which of ours it is: the wrist, the knuckles, then the fingers.
    order = [0, 1, 5, 9, 13, 17, 2, 3, 4, 6, 7, 8, 10, 11, 12, 14, 15, 16, 18, 19, 20]
    for repeat, title in ((1, "Training 2"), (2, "Test 2")):
        lines.append(title)
        for number, (action, sign) in enumerate((("open_milk", -1), ("close_milk", 1))):
            sequence = f"Subject_1/{action}/{repeat}"
            lines.append(f"{sequence} {number}")
            _frames(root / "Video_files" / sequence / "color", "color_{:04d}.jpeg")
            _poses(root, sequence.replace("/", "_"), sign)
            millimetres = (turning_hand(sign * ANGLES)[:, 1, order] + [0, 0, 0.4]) * 1000
            skeleton = root / "Hand_pose_annotation_v1" / sequence / "skeleton.txt"
            skeleton.parent.mkdir(parents=True)
            np.savetxt(skeleton, np.column_stack([range(FRAMES), millimetres.reshape(FRAMES, 63)]))
    (root / "data_split_action_recognition.txt").write_text("\n".join(lines))
    (root / "action_object_info.txt").write_text(
        "action_id action_name object_name object_pose scenario\n"
        "2 close_milk milk 1 kitchen\n1 open_milk  milk 1 kitchen\n"
    )
    return root


def write_h2o(root, subject="subject1"):
    camera = root / subject / "h1" / "0" / "cam4"
    _frames(camera / "rgb", "{:06d}.png")
    _poses(root, "subject1_h1_0", 1)
    (camera / "cam_intrinsics.txt").write_text("600 610 640 360 1280 720\n")
    (camera / "hand_pose").mkdir()
    for number, hand in enumerate(turning_hand(ANGLES, left=True)[:, 0] + [0, 0, 0.5]):
        values = [1, *hand.ravel(), 0, *hand.ravel()]
        (camera / "hand_pose" / f"{number:06d}.txt").write_text(" ".join(map(str, values)))
    (root / "action_labels").mkdir()
    for split in ("train", "val", "test"):
        rows = [["id", "path", "action_label", "start_act", "end_act", "start_frame", "end_frame"]]
        rows += [[1, "subject1/h1/0", 18, 1, 5, 0, 11], [2, "subject1/h1/0", 21, 6, 11, 0, 11]]
        rows = [row[:2] + row[3:] if split == "test" else row for row in rows]
        text = "\n".join(" ".join(map(str, row)) for row in rows)
        (root / "action_labels" / f"action_{split}.txt").write_text(text)
    return root


WRITERS = {"ego-bi": write_ego_bi, "fpha": write_fpha, "h2o": write_h2o}
