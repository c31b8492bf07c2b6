"""The table of review fields.

The Arrow schema, the column roles and their aliases, the length limits, the attribute hash,
`ReadOptions` and the reading flags all derive from `FIELDS`. Only the standard library is imported,
because `--help` imports this module.
"""

from dataclasses import dataclass
from typing import Literal

type DataType = Literal["string", "int64", "float64", "bool", "timestamp"]


@dataclass(frozen=True)
class Role:
    """The purpose of an input column, and the column names that indicate it.

    Attributes:
        name: The name of the reading flag, and the key in stored layouts.
        priority: Roles are assigned to columns in ascending order of priority.
        help: The help text of the reading flag.
        aliases: Exact column names, best first and separated by spaces, in lower case and without
            accents or punctuation. Those of `SIGNATURE_ROLES` are part of the stored format.
        extra_aliases: Further names, which rank below `aliases` and may change freely.
        include_pattern: A regular expression for words that indicate the role in a longer name.
        exclude_pattern: A regular expression for words that override `include_pattern`.
    """

    name: str
    priority: int
    help: str
    aliases: str
    include_pattern: str | None = None
    exclude_pattern: str | None = None
    extra_aliases: str = ""


@dataclass(frozen=True)
class Field:
    """One column of `REVIEW_SCHEMA`.

    Attributes:
        name: The column name in Arrow tables and in the database.
        data_type: The type of the values.
        role: The input column that supplies the values, or None for a computed field.
        max_length: The maximum number of characters. Validation rejects a row that exceeds it.
        is_attribute: Whether the value is part of `attribute_hash`, so that a change to it makes a
            new version. Attributes are hashed in the order of `FIELDS`: add one after the others.
    """

    name: str
    data_type: DataType
    role: Role | None = None
    max_length: int | None = None
    is_attribute: bool = False


REPLY_WORDS = (
    r"repl(y|ies|ied)|answer|response|responded|developer|owner|merchant|seller|translat\w+"
)
MODEL_WORDS = (
    r"pred\w*|model|vader|\w*bert\w*|textblob|blob|flair|afinn|nltk|\w*gpt\w*|llm|ai|ml|auto\w*|"
    r"lstm|svm|nb|lexicon|inferred|estimated|computed|comprehend|compound|confidence|prob\w*"
)
PERSON_WORDS = "user|author|reviewer|customer|consumer|profile|critic|guest|respondent|member|buyer"
_ATTRIBUTE_WORDS = (
    "id|url|link|count|counts|num|number|total|length|len|type|language|lang|status|source"
)
_PRODUCT_NOUNS = (
    "product item app application package game movie film book hotel restaurant business company "
    "airline bank drug course listing store shop branch property"
)
_PRODUCT_ALIASES = " ".join(
    [
        *(f"{noun} {noun}name {noun}title" for noun in _PRODUCT_NOUNS.split()),
        "asin sku",
        *(f"{noun}id" for noun in _PRODUCT_NOUNS.split()),
        "placename placeid producthandle parentasin produkt producto produit brand",
    ]
)

FIELDS = (
    Field("line", "int64"),
    Field(
        "external_id",
        "string",
        Role(
            "id",
            priority=5,
            help="The review's id.",
            aliases="externalid reviewid reviewsid id docid commentid recommendationid feedbackid "
            "responseid tweetid uniqueid uuid guid reviewlink reviewurl permalink",
            include_pattern="review (id|uuid)$",
            exclude_pattern=f"{REPLY_WORDS}|parent",
        ),
        max_length=1000,
    ),
    Field(
        "text",
        "string",
        Role(
            "text",
            priority=1,
            help="The review's text. Repeat it to join several columns.",
            aliases="reviewtext reviewbody reviewcontent reviewcomment customerreview userreview "
            "text review content body comment comments reviews commenttext fulltext "
            "reviewdescription feedback sentence verbatim tweet phrase message texto comentario "
            "resena opinion avis commentaire texte kommentar rezension bewertungstext recensione "
            "testo tekst ulasan отзыв текст 评论 评论内容",
            include_pattern=r"\w*reviews?(text|body)?|text|content|body|comments?|feedback|"
            "opinions?|remarks?",
            exclude_pattern=f"{REPLY_WORDS}|{_ATTRIBUTE_WORDS}|title|headline|summary|date|time|"
            "rating|score|stars?|name|author|version|label|sentiment|location|country|email|"
            "votes?|created|updated|html",
        ),
    ),
    Field(
        "title",
        "string",
        Role(
            "title",
            priority=2,
            help="The review's title. For this and those below, `none` means no column.",
            aliases="reviewtitle reviewheadline reviewsummary title headline summary subject "
            "heading titulo titre titel titolo",
            include_pattern="(review|comment|feedback) (title|headline|header|heading)",
            exclude_pattern=REPLY_WORDS,
        ),
    ),
    Field(
        "product",
        "string",
        Role(
            "product",
            priority=8,
            help="The reviewed product.",
            aliases=_PRODUCT_ALIASES,
            include_pattern=r"\w+ name$",
            exclude_pattern=f"{REPLY_WORDS}|{PERSON_WORDS}|first|last|full|given|family|middle|"
            "your|nick|display|screen|file|version|source|sheet|country|city|agent|contact|device|"
            "client|employee|model|is|publisher|site|platform|channel",
        ),
        # A product must fit in an index entry.
        max_length=500,
    ),
    Field(
        "author",
        "string",
        Role(
            "author",
            priority=9,
            help="The review's author.",
            aliases="authorid reviewerid userid consumerid customerid reviewconsumeruserid "
            "authorsteamid author authorname reviewer reviewername username reviewusername user "
            "customer customername profilename reviewernickname nickname displayname "
            "reviewerdisplayname consumerdisplayname respondentid autor auteur",
            include_pattern=f"({PERSON_WORDS}|your|full) (id|name|display name)$",
            exclude_pattern=REPLY_WORDS,
        ),
        max_length=500,
    ),
    Field(
        "reviewed_at",
        "timestamp",
        Role(
            "date",
            priority=6,
            help="The review's date.",
            aliases="reviewedat reviewdate reviewsubmitdateandtime reviewcreated "
            "reviewcreationdate reviewtime unixreviewtime date at dateposted publisheddate "
            "publishedat publishedatdate datepublished publishtime postedat posteddate postedon "
            "submittedat submissiontime submitdate datetime timestamp createdat created "
            "createddate datecreated createdon createtime timecreated timestampcreated "
            "creationdate recordeddate time yearmonth datum fecha data дата 日期",
            include_pattern="date|timestamp|datetime|created|published|posted|submitted",
            exclude_pattern=f"{REPLY_WORDS}|{PERSON_WORDS}|updated?|modified|edited|birth|dob|"
            "release|scraped?|crawled?|exported|export|loaded|seen|added|join|joined|since|login|"
            "verification|version|order|ordered|purchase|purchased|shipped|delivered|expir\\w+|"
            "extracted|emitted|synced|ingested|imported|fetched|collected|retrieved|scored",
            extra_aliases="day when posted published submitted pubdate relativedate publishat "
            "relativetimedescription",
        ),
    ),
    Field(
        "updated_at",
        "timestamp",
        Role(
            "updated",
            priority=7,
            help="The time of the last edit.",
            aliases="reviewlastupdatedateandtime reviewupdated updatedat updated updateddate "
            "dateupdated lastupdated updatetime timestampupdated editedat modifiedat lastmodified "
            "modified",
            include_pattern="(review|dates) (last )?(updated?|modified|edited)",
            exclude_pattern=REPLY_WORDS,
            extra_aliases="updatedon modifieddate modifiedon datemodified lastupdate lastedited "
            "lastmodifieddate lastupdatedat edited",
        ),
    ),
    # True where the date has no time zone. `reviewed_at` then holds it as if it were UTC, so that
    # a review's identity does not depend on the reporting time zone.
    Field("local_time", "bool"),
    Field(
        "rating",
        "float64",
        Role(
            "rating",
            priority=4,
            help="Stars or points.",
            aliases="reviewrating reviewstars rating starrating stars overallrating overall "
            "reviewscore score star ratings userrating reviewerscore overallscore ratingvalue "
            "imrating rate bewertung sterne note nota puntuacion calificacion valoracion "
            "estrellas etoiles оценка 评分",
            include_pattern="rating|stars?|rate|satisfaction|satisfied|csat|nps|net promoter|"
            "(your|review|user) score|how (was|happy)",
            exclude_pattern=f"{MODEL_WORDS}|{_ATTRIBUTE_WORDS}|average|avg|mean|content|age|date|"
            "sentiment|max|min|best|worst|group|category",
        ),
    ),
    # The rating as a fraction of its scale, from 0 to 1.
    Field("rating_share", "float64"),
    Field(
        "label",
        "bool",
        Role(
            "label",
            priority=3,
            help="Positive or negative.",
            aliases="label sentiment sentimentlabel polarity liked recommended recommendation "
            "recommend votedup isrecommended dorecommend recommendedind wouldrecommend ispositive "
            "target",
            include_pattern="(sentiment|label|recommend|recommended)$|would you recommend",
            exclude_pattern=f"{MODEL_WORDS}|{REPLY_WORDS}|{_ATTRIBUTE_WORDS}|topic|category|not|"
            "version|release|build",
            extra_aliases="tonelabel",
        ),
    ),
    # The label that the rating implies, where the input has no labels.
    Field("star_label", "bool"),
    # The rejected row that this row corrects, where the input comes from `rejects export`.
    Field("reject_id", "int64"),
    # As the input spells it, except that a two-letter code is in upper case.
    Field(
        "country",
        "string",
        Role(
            "country",
            priority=10,
            help="The reviewer's country, or the store's.",
            aliases="country countrycode reviewcountry countryname territory storefront "
            "marketplace market",
            include_pattern="(country|territory|nationality)( code| name)?$",
            exclude_pattern=f"{REPLY_WORDS}|origin|{_PRODUCT_NOUNS.replace(' ', '|')}",
        ),
        is_attribute=True,
    ),
    Field(
        "app_version",
        "string",
        Role(
            "app_version",
            priority=11,
            help="The version that was reviewed.",
            aliases="reviewcreatedversion appversion appversionname version versionname "
            "appversionstring versionstring versionlabel appversionlabel productversion "
            "softwareversion appversioncode versioncode",
            include_pattern="(app|application|game|client|firmware|release|review) version",
            exclude_pattern=f"{REPLY_WORDS}|date|latest|current",
        ),
        is_attribute=True,
    ),
    # An ISO 639-1 code.
    Field(
        "language",
        "string",
        Role(
            "language",
            priority=12,
            help="The review's language.",
            aliases="language lang reviewlanguage reviewerlanguage languagecode locale",
            include_pattern="(language|lang|locale)( code)?$",
            exclude_pattern=f"{REPLY_WORDS}|target",
        ),
        is_attribute=True,
    ),
    # A `Tone` value, where the input has labels.
    Field("tone_label", "string", is_attribute=True),
    # A JSON object of the columns that have no role.
    Field("metadata", "string"),
    # True for a relative date or a month with no day, and otherwise null.
    Field("date_is_approximate", "bool", is_attribute=True),
    # True where the input has dates but this row's is missing or unreadable, and otherwise null.
    Field("date_is_unreadable", "bool", is_attribute=True),
    # The ISO day of a review without a date, where the input comes from `export`.
    Field("default_day", "string"),
    # The source that the row belongs to, where the input comes from `export`.
    Field("row_source", "string"),
    # The `review_id` in the database that the row was exported from.
    Field("exported_review_id", "int64"),
)

# The roles whose `aliases` determine the stored signature of a JSON file.
SIGNATURE_ROLES = ("text", "title", "label", "rating", "id", "date", "updated", "product", "author")

FIELD_NAMES = tuple(field.name for field in FIELDS)
MAX_LENGTHS = {field.name: field.max_length for field in FIELDS if field.max_length}
FIELDS_BY_ROLE = {field.role.name: field for field in FIELDS if field.role}
# By name, in order of priority.
ROLES = {
    role.name: role
    for role in sorted((f.role for f in FIELDS if f.role), key=lambda role: role.priority)
}
