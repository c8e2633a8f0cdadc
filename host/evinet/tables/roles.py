"""The columns that hold no measurement: whether a heading says time, asset, label and so on."""

import re

from evinet.tables.cells import words_of

_WHEN = (
    "date|time|timestamp|datetime|time stamp|datum|zeit|uhrzeit|zeitstempel|fecha|hora|data|heure|horodatage|"
    "日期|时间|дата|время"
)
_SAMPLING = "sample|sampled|sampling|reading|measurement|collection|collected|muestreo|coleta"
_NOT_SAMPLED = "(?!.*(manufact|install|commission|built|next|due|prev))"
_UNIT = (
    "asset|transformer|trafo|transformador|transformateur|transformator|trasformatore|xfmr|tx|equipment|"
    "equipamento|equipo|equip|apparatus|变压器|设备|设备名称|трансформатор"
)
_NUMBER = " ?(id|no|nr|number|num|code|ref)"
_NUMBERED = f"({_NUMBER}| ?name| tag)?"
_SERIAL = f"serial{_NUMBERED}|s n|sn|seriennummer"

# For each role, patterns over the heading's words, the best first.
ROLES = {
    "time": [
        rf"(({_SAMPLING}) ?)?({_WHEN})( ({_WHEN}|{_SAMPLING}|and|of|de|da|utc|gmt|local|[dmyhs]+))*|ts|when|"
        r"(sampled|collected|taken)( (on|at))?|(probe|entnahme)\w*datum|(取样|采样)(日期|时间)",
        rf"{_NOT_SAMPLED}.*({_WHEN}).*",
        rf"{_NOT_SAMPLED}.*",  # any heading, if the cells are dates
    ],
    "asset": [
        rf"({_UNIT})( ?name| tag| designation)?",
        rf"({_UNIT}){_NUMBER}|unit( name| tag)?|designation",
        rf"unit{_NUMBER}",
        rf"(({_UNIT}) )?({_SERIAL})|tag",
        "sampl(e|ing) point",
    ],
    # Beside the asset's name, the owner's or the maker's number for it.
    "asset_number": [rf"({_UNIT}|unit){_NUMBER}", rf"(({_UNIT}) )?({_SERIAL})"],
    "sample": [
        rf"(sample|lab( sample| report)?|laboratory|case|probe|muestra|amostra){_NUMBERED}|report{_NUMBER}",
        "id|name|no|nr|number|index|row|序号|编号",
    ],
    "label": [
        r"labels?|class|target|fault( (type|class|label|code))?|(actual|true) (fault|class|label)|"
        r"fehler(art|typ)?|klasse|classe|clase|falla|falha|defaut|etiqueta|故障(类型|类别)?|标签|类别|дефект",
        r"diagnosis|diagnose|diagnostico?|category|condition|state|status|type|grade|species|outcome|result|act|y",
    ],
    "clock": [],  # a second column for the time of day
    "unit": ["(gas )?(units?|uom)|einheit|unidad|unite|单位"],
    "age": [r"((transformer|unit|asset) )?age( (in )?(years?|yrs?|y))?|alter|edad|idade"],
    "substation": [
        rf"(sub ?station|substn|subestacion|subestacao|umspannwerk|poste|变电站|подстанция){_NUMBERED}",
        rf"(station|site|plant|standort|anlage){_NUMBERED}",
        "location",
    ],
    "compartment": [
        "(oil )?compartment|tank|compartiment?o?|kessel",
        "component|location|sampl(e|ing) (point|location)",
    ],
    "apparatus": ["(appr|apparatus|equipment|equip|asset) ?type"],  # a transformer, or a tap changer
    "fluid": [
        "(insulating )?(fluid|liquid|oil)( ?type)?|type of (oil|fluid|liquid)|"
        "olsorte|isolier(ol|flussigkeit)|(type d )?huile|(tipo (de|di) )?(aceite|oleo|olio|fluido)"
    ],
    "sealed": [
        "sealed",
        "(oil )?(preservation|pres)( ?(system|type))?|sealed (or )?breathing|breather( type)?",
    ],
    "breathing": ["(free )?breathing"],
    "year": [
        "((year|date) (of )?)?(manufactured?|mfg|mfr|built|made)( ?(year|date|in))?|"
        "(manufacturing|build) year|"
        "yom|baujahr|ano de fabrica(cion|cao)",
        "((year|date) (of )?)?(install|commission)(ed|ing|ation)?( (year|date))?",
    ],
    "rating": [
        "(rating|rated power|power|capacity|size|leistung|potencia)( [mk]va)?|(rated ?)?[mk]va( ?rating)?"
    ],
}
_ROLE_PATTERNS = {role: [re.compile(pattern) for pattern in patterns] for role, patterns in ROLES.items()}
# A bare "number" or "index" may well be measured, as an acid number or a health index is.
_NAMES_OR_COUNTS = re.compile(
    r"(.* )?(id|uu?id|udi|no|nr|num|idx)|(id|serial)( .*)?|.* serial( number)?|unnamed \d+|"
    r"(record|recno|run|seq|sequence|batch|lot)( (number|index))?|"
    r"(pump|machine|motor|engine|fan|bearing|device|sensor|unit|row|test|part) ?(id|number|index|code)"
)


def role_fit(role: str, heading: str) -> int:
    """How well a heading suits a role: 0 not at all, and higher is better."""
    words = " ".join(words_of(heading[:200]))
    patterns = _ROLE_PATTERNS[role]
    return next(
        (len(patterns) - rank for rank, pattern in enumerate(patterns) if pattern.fullmatch(words)), 0
    )


def identifies(heading: str) -> bool:
    """Whether a heading says that its numbers are names, as `Pump ID` does, or only count the rows."""
    words = " ".join(words_of(heading[:200]))
    return (
        not words or "#" in heading or bool(role_fit("sample", heading) or _NAMES_OR_COUNTS.fullmatch(words))
    )
