from mmhand.annotations.coco import read_coco as read_frames
