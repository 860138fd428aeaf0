// The form in which the chosen segment is renamed, retimed or given to the other hand.

class Details {
  /** `onEdit` gets the segment that the form shows, and what was changed in it. */
  constructor(form, duration, onEdit, onDone) {
    Object.assign(this, { form, duration, onEdit, fields: form.elements });
    form.addEventListener("change", () => this.apply());
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.apply();
      onDone();
    });
    form.addEventListener("keydown", (event) => {
      if (event.key !== "Escape") return;
      this.show(this.segment);
      onDone();
    });
  }

  show(segment) {
    this.segment = segment;
    if (segment) {
      for (const name of ["label", "hand", "start", "end"]) this.fields[name].value = segment[name];
    }
    this.form.hidden = !segment;
  }

  suggest(labels) {
    const options = [...new Set(labels)].map((value) => Object.assign(element("option"), { value }));
    this.form.querySelector("datalist").replaceChildren(...options);
  }

  rename() {
    this.fields.label.focus();
    this.fields.label.select();
  }

  apply() {
    const { segment, fields } = this;
    if (!segment) return;
    const typed = {
      label: fields.label.value.trim().replace(/\s+/g, " "),
      hand: fields.hand.value,
      start: Math.max(fields.start.valueAsNumber, 0),
      end: Math.min(fields.end.valueAsNumber, Math.max(this.duration, segment.end)),
    };
    if (!typed.label) return this.onEdit(segment, null, "A segment needs a label.");
    if (!isLasting(typed)) return this.onEdit(segment, null, "A segment must end after it starts.");
    if (Object.keys(typed).some((key) => typed[key] !== segment[key])) this.onEdit(segment, typed);
  }
}
