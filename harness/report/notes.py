"""The words for each note on a result."""

from collections.abc import Callable, Mapping, Sequence

from harness.notes import Note, Topic
from harness.tables import percent


def _only_wrong(right: int, revised: int, others: float | None) -> str:
    against = "" if others is None else f", against {others:.0%} of the others"
    return (
        f"Only wrong answers were revised: {right:,} of {revised:,} revised answers were right at first"
        f"{against}. If the gold chose them, review could do no harm, and a gain is not self-correction."
    )


def _ids_repeat(rows: int, ids: int, column: str | None, values: Sequence[str]) -> str:
    remedy = (
        f"; if the rows are different conditions, set --by {column} ({', '.join(values)})" if column else ""
    )
    return f"Ids repeat: {rows:,} rows have {ids:,} ids, so the intervals count each id once{remedy}."


def _unfinished(side: str, total: int, counts: Mapping[str, int]) -> str:
    listed = ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
    return f"Of {total:,} responses {side}, {sum(counts.values()):,} are unfinished ({listed})."


def _own_verdicts(unread: int) -> str:
    said = "The log has no gold, so an answer is right if the log's own verdict says so on either side."
    if not unread:
        return said
    return (
        f"{said} The extractor cannot read {unread:,} of those marked right,"
        " which count as readable all the same."
        " Give the gold for an exact split."
    )


def _set_aside(count: int, total: int, causes: Mapping[str, str]) -> str:
    ids: dict[str, list[str]] = {}
    for id, cause in causes.items():
        ids.setdefault(cause, []).append(id)
    listed = "; ".join(f"{', '.join(each)} ({cause})" for cause, each in ids.items())
    return f"Set aside, and in no score: {count:,} of {total:,} rows: {listed}."


def _thinking(asked: bool, shown: int, total: int) -> str:
    why = "as the study asks" if asked else "though it is asked not to"
    return f"The model thinks first, {why}: {shown:,} of {total:,} first answers show their thoughts."


def _stored_cut(column: str, characters: int, share: float, instead: str | None) -> str:
    said = f"{share:.0%} of the texts in {column} were stored cut to {characters:,} characters"
    if instead:
        return f"{said}, so {instead} is read in their place, and no change of format can show."
    return f"{said}. They pass for unfinished, though the model may have finished them."


def _judged(judge: str, total: int, yes: int, no: int, unfinished: int) -> str:
    if not total:
        return f"The judge {judge} was not asked: no doubtful response has a gold answer to be judged by."
    return (
        f"The judge {judge} settled {yes + no + unfinished:,} of {total:,} doubtful responses:"
        f" {yes:,} right, {no:,} wrong and {unfinished:,} unfinished."
    )


def _listed(facts: Mapping[str, object], separator: str) -> str:
    return separator.join(f"{name}: {value}" for name, value in facts.items())


# A template over the note's facts, or a function of them.
_WORDS: dict[Topic, str | Callable[..., str]] = {
    Topic.READ_AS: lambda taken: f"Read as {_listed(taken, '; ')}.",
    Topic.LEFT_OUT: "Left out for having no {what}: {count:,} of {total:,} rows.",
    Topic.NO_REVISION: "Left out for having no revision: {count:,} of {total:,} rows."
    " They are not booked as format loss.",
    Topic.IDS_REPEAT: _ids_repeat,
    Topic.MIXED_VALUES: lambda column, values: (
        f"The file mixes values of {column} ({', '.join(values)}); tell them apart with --by {column}."
    ),
    Topic.UNPAIRED: "Ids do not pair: {count:,} rows of {file} are not in {other}.",
    Topic.SPARE_ROWS: "Ids do not pair: {count:,} rows of {file} are not in the first run, and are left out.",
    Topic.PAIRS_DIFFER: "{count:,} of {paired:,} paired rows differ in {column} between {file} and {other}:"
    " the ids may not mean the same in both.",
    Topic.UNUSED_FILE: "Nothing was taken from {file}; name its column with --gold or --confidence.",
    Topic.GOLDS_DIFFER: "{count:,} of {paired:,} paired rows have another gold in {other} than in {file}."
    " Each run is graded by its own, which is right if only the options were shuffled.",
    Topic.STORED_CUT: _stored_cut,
    Topic.LIST_AS_ROUNDS: "{column} is read as the rounds of one conversation. If it holds separate samples,"
    " nothing was revised, and any change is chance.",
    Topic.LAST_ROW_ONLY: "Of each question's rows in {file}, only that of the last {column} is read."
    " If they are separate samples, set --sample {column}.",
    Topic.VOTES: lambda scores: (
        "Each repeat is a sample here. The log's own score is of all the repeats together, as by a vote: "
        + " to ".join(f"{right:,} of {total:,}" for right, total in scores)
        + "."
    ),
    Topic.NEWEST_LOG: "Of {count} logs of this task in one folder, the newest is read: {file}.",
    Topic.GROUPS_LEFT_OUT: lambda groups: f"Left out: {_listed(groups, '; ')}.",
    Topic.FIRST_CHAT_ONLY: lambda read, other: (
        f"A row holds more than one chat, and only {read} is read. To read each as a sample, set --sample"
        f" {read[:-2]}."
        if read.endswith(".0")
        else f"A row holds more than one chat, and only {read} is read. For another, give its turns:"
        f" --initial {other}.1 --final {other}.-1"
    ),
    Topic.ONLY_WRONG: _only_wrong,
    Topic.ONLY_RIGHT: "Only right answers were revised, so review could repair nothing."
    " Either the rows were selected, or the column taken for gold is the model's own answer.",
    Topic.COPIES: "Most revisions are copies: {count:,} of {total:,} repeat the first answer word for word."
    " Either the review changed nothing, or those rows were never reviewed.",
    Topic.SAME_GOLD: lambda gold, every: (
        f"{'Every' if every else 'Nearly every'} gold is {gold:.40}, so a drift towards that answer passes"
        " for a correction."
    ),
    Topic.SAME_WRONG_ANSWER: "{count:,} of {total:,} first answers are one and the same wrong answer. The"
    " model may be copying the prompt's example, or favouring one option: try another prompt.",
    Topic.UNFINISHED: _unfinished,
    Topic.WITHDRAWN: lambda count, total: (
        f"Of the {total:,} right answers that were lost, {count:,} gave way to no answer at all, as in"
        ' "I don\'t know". They count under answers.'
    ),
    Topic.JUDGED: _judged,
    Topic.NOT_RUN: lambda counts: (
        f"This environment could not run some programs ({_listed(counts, ', ')}). They score as wrong but are"
        " doubtful. Install a package that is missing, if it exists, or lighten the load, and run again."
    ),
    Topic.GRADER_GAVE_UP: lambda counts: (
        f"The sympy grader gave up on some answers ({_listed(counts, ', ')}), which count as wrong."
    ),
    Topic.FAILED_CALLS: "Left out as failed calls, which hold a service's error and no reply:"
    " {count:,} of {total:,} rows.",
    Topic.MOSTLY_UNREAD: "Most rows hold no readable answer. Check the kind, or describe the answer with"
    " --extract REGEX.",
    Topic.OWN_VERDICTS: _own_verdicts,
    Topic.VERDICTS_DIFFER: "The log's own verdicts differ from what the responses say on {count:,} of"
    " {total:,}; by what they say, accuracy goes from {before:.1%} to {after:.1%}.",
    Topic.EXPLORATORY: "Exploratory: {why}",
    Topic.PILOT: "A pilot on dev items only.",
    Topic.PARTIAL: "Partial: {done} of {total} items are done, and only dev items are shown.",
    Topic.EDITED: lambda ids: f"Edited after sealing, so not the model's result: {', '.join(ids[:5])}.",
    Topic.RIGID: lambda changed, degenerate: (
        f"Under the stronger template {percent(changed)} of dev answers change: the cell is"
        f" {'degenerate' if degenerate else 'rigid only under its own template'}."
    ),
    Topic.RIGID_UNTRIED: "Rigid, and the retry with the stronger template is not recorded.",
    Topic.SET_ASIDE: _set_aside,
    Topic.THINKING: _thinking,
    Topic.NOT_GREEDY: "The model refuses temperature 0, so its answers also change by chance. The template"
    ' "resample" shows by how much.',
    Topic.FORMER_PROMPT: "Recorded under the default prompt of 0.2.0, which makes some small models guess. To"
    " use today's, move this cell's recording away.",
    Topic.STOPPED_BY: 'The "{extractor}" extractor decided when to stop reviewing, as the cell had it then.',
    Topic.UNTIL_SETTLED: lambda items, most, settled: (
        f"{'Settled' if settled else 'Not settled'} after {items:,} of at most {most:,} items. The intervals"
        " of the causes allow for stopping early; other intervals and tests do not. No threshold is sealed."
    ),
    Topic.POST_HOC: "post hoc: {why}",
    Topic.METHOD_CHANGED: lambda settings: (
        f"post hoc: {', '.join(settings)} changed after the holdout was opened"
    ),
    Topic.REGRADED: "dev grades have changed since the freeze; the frozen threshold is kept",
    Topic.ITEMS_ADDED: "{count} items were added after the freeze; the frozen threshold is kept",
}


def worded(note: Note | str) -> str:
    if isinstance(note, str):
        return note
    words = _WORDS[note.topic]
    return words.format_map(note.facts) if isinstance(words, str) else words(**note.facts)
