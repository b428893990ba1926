"""Events as a user writes them. A text is understood whole, or refused."""

import datetime
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from GliomaLib.core.history import Event, EventKind
from GliomaLib.core.provenance import Caveat
from GliomaLib.errors import GliomaError

EVENTS_IN_BRIEF = (
    "surgery, biopsy, radiotherapy start, radiotherapy end, a drug with start or end (such as bevacizumab start, or for"
    " one that Glioma does not know, drug: NAME start), progression, leptomeningeal spread, new line"
)
_VOCABULARY = f"Write {EVENTS_IN_BRIEF} or new baseline, in a row with the event's own date. Put other text under note."
_USUAL_COURSE = datetime.timedelta(weeks=6)  # Of radiotherapy
_LONGEST_COURSE = datetime.timedelta(weeks=10)
Side = Literal["start", "end", ""]

# Each pattern matches a whole phrase, in lower case and with single spaces between its words.
_AT_ONCE = {
    EventKind.SURGERY: r"(second |2nd |repeat )?(re ?)?(surgery|operation|resection|craniotomy)|operated|resected|op"
    r"|debulking|gtr|str|(gross total|subtotal|partial|complete) resection",
    EventKind.BIOPSY: r"((stereotactic|needle) )?biopsy",
    EventKind.PROGRESSION: r"progression|recurrence|pd",
    EventKind.LEPTOMENINGEAL: r"leptomeningeal (spread|disease|dissemination)|lmd",
    EventKind.NEW_LINE: r"new line( of treatment)?",
}
_RADIOTHERAPY = r"(chemo ?)?(radiotherapy|radiation( therapy)?)|radiochemotherapy|(re ?)?irradiation|c?c?rt|xrt"
_DRUGS = {
    "temozolomide": r"temozolomide|tmz|temodal|temodar",
    "lomustine": r"lomustine|ccnu",
    "carmustine": r"carmustine|bcnu",
    "bevacizumab": r"bevacizumab|bev|avastin",
    "PCV": r"pcv",
    "chemotherapy": r"chemo(therapy)?",
    "tumour treating fields": r"ttf(ields)?|optune|tumou?r treating fields",
}
# By the stems of international nonproprietary names
_OTHER_DRUG = r"[a-z]{2,}(mab|nib|parib|mustine|platin|tecan|poside|carbazine|cristine)"
_NAMED_DRUG = re.compile(r"drug ?: ?(\w[\w.-]{0,39})(?: (\w+))?", re.IGNORECASE)
_SIDES: dict[Side, str] = {
    "start": r"start(ed|s)?|begin(s|ning)?|began|first day",
    "end": r"end(ed|s)?|complet(ed|ion)|finish(ed)?|stop(ped)?|last day",
}
_BASELINE = r"(new )?baseline"
_NO_EVENT = r"none|diagnosis|follow ?up|visit|scan|mri|pre ?op(erative)?"


class Mention(NamedTuple):
    kind: EventKind
    side: Side = ""
    drug: str = ""


class Cell(NamedTuple):
    mentions: list[Mention]
    sets_baseline: bool


def parse_events(text: str) -> Cell:
    """Events have ";" between them. In "RT + TMZ start" and "start of RT and TMZ", both start.

    Raises
    ------
    GliomaError
        With the remedy alone.
    """
    mentions, sets_baseline = [], False
    for group in unicodedata.normalize("NFKC", text).split(";"):
        phrases = [" ".join(each.split()) for each in re.split(r"[,+&/]|\band\b", group, flags=re.IGNORECASE)]
        if phrases in ([""], ["-"]):
            continue
        sets_baseline |= any(re.fullmatch(_BASELINE, _words(each)) for each in phrases)
        phrases = [each for each in phrases if not re.fullmatch(f"{_BASELINE}|{_NO_EVENT}", _words(each))]
        mentions += _sharing_sides([_mention(phrase) for phrase in phrases])
    if Mention(EventKind.RADIOTHERAPY) in mentions and any(mention.drug for mention in mentions):
        raise GliomaError(
            "Say whether radiotherapy starts or ends on that day: radiotherapy start, or radiotherapy end."
        )
    return Cell(mentions, sets_baseline)


def _words(phrase: str) -> str:
    """A hyphen between letters is a space. Any other mark stays, and so keeps the phrase from being understood."""
    return re.sub(r"(?<=[a-z])[-_](?=[a-z])", " ", phrase.lower())


def _mention(phrase: str) -> tuple[Mention, bool]:
    """With whether its "start" or "end" stands first."""
    if named := _NAMED_DRUG.fullmatch(phrase):
        side, subject, _ = _split_side(f"it {named[2]}".lower() if named[2] else "it")
        if subject == "it":
            return Mention(EventKind.DRUG, side, _drug(named[1].lower()) or named[1]), False
    words = _words(phrase)
    for kind, pattern in _AT_ONCE.items():
        if re.fullmatch(pattern, words):
            return Mention(kind), False
    side, subject, leads = _split_side(words)
    if re.fullmatch(_RADIOTHERAPY, subject):
        return Mention(EventKind.RADIOTHERAPY, side), leads
    if drug := _drug(re.sub(r"^(adjuvant|concomitant|concurrent) ", "", subject)):
        return Mention(EventKind.DRUG, side, drug), leads
    raise GliomaError(_VOCABULARY)


def _split_side(words: str) -> tuple[Side, str, bool]:
    for side, pattern in _SIDES.items():
        if leading := re.fullmatch(rf"(?:{pattern})(?: of)? (?P<subject>.+)", words):
            return side, leading["subject"], True
        if trailing := re.fullmatch(rf"(?P<subject>.+) (?:{pattern})", words):
            return side, trailing["subject"], False
    return "", words, False


def _drug(words: str) -> str:
    known = (name for name, pattern in _DRUGS.items() if re.fullmatch(pattern, words))
    return next(known, words if re.fullmatch(_OTHER_DRUG, words) else "")


def _sharing_sides(found: Sequence[tuple[Mention, bool]]) -> list[Mention]:
    """A "start" or "end" that opens or closes a list holds for all of it, if there is no other."""
    mentions, sided = [mention for mention, _ in found], [(mention, leads) for mention, leads in found if mention.side]
    courses = [mention for mention in mentions if mention.kind not in _AT_ONCE]
    if len(sided) != 1 or sided[0][0] is not courses[0 if sided[0][1] else -1]:
        return mentions
    return [mention._replace(side=sided[0][0].side) if mention in courses else mention for mention in mentions]


def events_from(mentions: Iterable[tuple[datetime.date, Mention]]) -> tuple[list[Event], list[Caveat]]:
    """With the questions that they leave open.

    Raises
    ------
    GliomaError
        For radiotherapy that ends before it starts.
    """
    dated = sorted(set(mentions))
    events = [Event.on(day, mention.kind) for day, mention in dated if mention.kind in _AT_ONCE]
    for drug in dict.fromkeys(mention.drug for _, mention in dated if mention.drug):
        events += _drug_courses(drug, [(day, mention.side) for day, mention in dated if mention.drug == drug])
    days = [(day, mention.side) for day, mention in dated if mention.kind is EventKind.RADIOTHERAPY]
    courses, questions = _radiotherapy_courses(days)
    return events + courses, questions + _doubtful_ends(events)


def _doubtful_ends(events: Sequence[Event]) -> list[Caveat]:
    """In "bevacizumab + TMZ stop" both stop, though the user may mean a switch."""
    ends = {event.end for event in events if event.drug and event.start}
    return [
        Caveat("drug-start", f"{event.drug} is taken to end on {event.end}, and has no start. Give its start.")
        for event in events
        if event.drug and event.start is None and event.end in ends
    ]


def _drug_courses(drug: str, days: Sequence[tuple[datetime.date, Side]]) -> list[Event]:
    """A drug's name alone is its start, unless it is being given already."""
    courses: list[Event] = []
    for day, side in sorted(days, key=lambda each: (each[0], each[1] == "end")):
        is_given = bool(courses) and courses[-1].end is None
        if side == "end" and is_given:
            courses[-1] = Event(EventKind.DRUG, courses[-1].start, day, drug)
        elif side == "end":
            courses.append(Event(EventKind.DRUG, None, day, drug))
        elif side == "start" or not is_given:
            courses.append(Event(EventKind.DRUG, day, None, drug))
    return courses


def _radiotherapy_courses(days: Sequence[tuple[datetime.date, Side]]) -> tuple[list[Event], list[Caveat]]:
    """Days that are close together are one course. One that stands alone is a course's last day."""
    courses: list[list[tuple[datetime.date, Side]]] = []
    for day, side in days:
        if courses and (day - courses[-1][0][0] <= _LONGEST_COURSE or (courses[-1][-1][1], side) == ("start", "end")):
            courses[-1].append((day, side))
        else:
            courses.append([(day, side)])
    events, questions = [], []
    for course in courses:
        (first, opening_side), (last, side) = course[0], course[-1]
        if (opening_side, side) == ("end", "start") and first < last:
            raise GliomaError(f"Radiotherapy ends on {first}, before it starts on {last}. Correct the dates.")
        if side == "start" and opening_side != "end":
            last += _USUAL_COURSE
            message = f"Radiotherapy from {first} has no end, and is taken to last until {last}. Give its end."
            questions.append(Caveat("radiotherapy-end", message))
        elif course == [(last, "")]:
            message = f"{last} is taken as the last day of radiotherapy. Write radiotherapy end, or radiotherapy start."
            questions.append(Caveat("radiotherapy-end", message))
        events.append(Event(EventKind.RADIOTHERAPY, first if len(course) > 1 or first < last else None, last))
    return events, questions
