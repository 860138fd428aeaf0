"""Time ranges as labelling tools save them."""

from xml.sax.saxutils import escape


def eaf(video, ranges, *, participant="", origin_ms=0, more=""):
    """`ranges` holds start and end in seconds, and a label."""
    times = [round(time * 1000) - origin_ms for each in ranges for time in each[:2]]
    slots = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="ts{i}" TIME_VALUE="{ms}"/>' for i, ms in enumerate(times)
    )
    annotations = "".join(
        f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{i}" TIME_SLOT_REF1="ts{2 * i}" '
        f'TIME_SLOT_REF2="ts{2 * i + 1}"><ANNOTATION_VALUE>{escape(label)}</ANNOTATION_VALUE>'
        "</ALIGNABLE_ANNOTATION></ANNOTATION>"
        for i, (_, _, label) in enumerate(ranges)
    )
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT FORMAT="3.0" VERSION="3.0"><HEADER TIME_UNITS="milliseconds">
<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/Study/sound.wav" MIME_TYPE="audio/x-wav"/>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/Study/{video}" MIME_TYPE="video/mp4" TIME_ORIGIN="{origin_ms}"/>
</HEADER><TIME_ORDER>{slots}</TIME_ORDER><TIER TIER_ID="default"/>
<TIER TIER_ID="Action" PARTICIPANT="{participant}">{annotations}</TIER>{more}</ANNOTATION_DOCUMENT>"""


def label_studio_task(video, values):
    data = {"video": f"/data/upload/3/89abcdef-{video}"}
    return {"id": 1, "data": data, "annotations": [{"result": [{"value": v} for v in values]}]}
