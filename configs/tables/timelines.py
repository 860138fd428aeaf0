# The timeline models on any prepared clips. docs/results.md has the results.
tables = {
    "timelines": dict(
        title="Timelines",
        columns={
            "frame accuracy": "timeline/frame_accuracy",
            **{f"F1@{overlap}": f"timeline/f1_{overlap}" for overlap in (10, 25, 50)},
            "edit": "timeline/edit",
            "count error": "timeline/count_error",
            "CPU seconds": "cost/cpu_seconds",
        },
        rows=[dict(name=name, config=name) for name in ("timeline_pose", "timeline_rgb")],
    )
}
