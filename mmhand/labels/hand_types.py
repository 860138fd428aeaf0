"""Ego-Bi's hand types."""

NO_HAND_TYPE = "none"

# By the id that the annotations use; the order is that of the paper's classes 1 to 38.
EGO_BI_HAND_TYPES = {
    1: "Quadpod",
    2: "Small Diameter",
    3: "Medium Diameter",
    4: "Thumb Up",
    8: "Thumb-Middle Grip",
    9: "Tip Pinch",
    12: "Disk Grip",
    14: "Dynamic Tripod",
    15: "Fixed Hook",
    17: "Fist",
    18: "Large Diameter",
    22: "Parallel Extension",
    23: "Thumb-2 Finger",
    27: "Writing Tripod",
    29: "Tripod",
    32: "Hand Clench",
    33: "Pincer Grip",
    34: "Open Hand",
    36: "Stirring",
    38: "Spray-Trigger Grip",
    39: "Index Finger Flexion",
    40: "Thumb Tucked",
    41: "Extended Index Curl",
    42: "Relaxing Hand",
    43: "Dynamic Flatten",
    44: "Dynamic Pinch",
    45: "Index Finger",
    46: "Full Rotation",
    47: "Dynamic Parallel Extension",
    48: "Dynamic Lateral Pinch",
    49: "Poking",
    50: "Middle Rotation",
    51: "Index Rotation",
    52: "Adduction Grip",
    53: "Dynamic Diameter",
    54: "Palmar",
    55: "Hammering",
    56: "Extension Type",
}

# The paper adds these seven to an earlier 31, and does not say which of those each was before.
# This mapping is mmhand's own, by the nearest grip.
EARLIER_TYPE = {
    "Full Rotation": "Disk Grip",
    "Middle Rotation": "Dynamic Tripod",
    "Index Rotation": "Dynamic Pinch",
    "Dynamic Lateral Pinch": "Dynamic Pinch",
    "Dynamic Diameter": "Medium Diameter",
    "Palmar": "Large Diameter",
    "Hammering": "Medium Diameter",
}
