"""The words that label a review, in each supported language."""

from functools import cache

from nightscore.sentiment import Tone
from nightscore.sources.vocabulary.folding import fold_words

_SENTIMENT_WORDS = {
    Tone.POSITIVE: "positive|pos|very positive|somewhat positive|positivo|positiva|positif|positiv"
    "|positief|positieve|positivt|pozytywny|pozytywna|pozytywne|pozitivní|kladný|kladné"
    "|положительный|положительная|положительно|позитивный|позитивная|позитив|позитивний|позитивна"
    "|olumlu|pozitif|tích cực|إيجابي|إيجابية|مثبت|正面|积极|正向|好评|好評|積極"
    "|ポジティブ|肯定|肯定的|긍정|긍정적",
    Tone.NEGATIVE: "negative|neg|very negative|somewhat negative|negativo|negativa|négatif|negativ"
    "|negatief|negatieve|negativt|negatywny|negatywna|negatywne|negativní|záporný|záporné"
    "|отрицательный|отрицательная|отрицательно|негативный|негативная|негатив|негативний|негативна"
    "|olumsuz|tiêu cực|سلبي|سلبية|منفی|负面|消极|负向|差评|負面|負評|消極|ネガティブ|否定|否定的"
    "|부정|부정적",
    Tone.NEUTRAL: "neutral|neu|neutro|neutra|neutre|neutrale|neutraal|neutralt|netral|neutralny"
    "|neutralna|neutralne|neutrální|нейтральный|нейтральная|нейтрально|нейтральний|нейтральна|nötr"
    "|tarafsız|trung lập|trung tính|محايد|محايدة|خنثی|中性|中立|中评|中立的|ニュートラル|普通|중립"
    "|중립적|보통",
    Tone.MIXED: "mixed|conflict|gemischt|mitigé|mitigée|mixte|mixto|mixta|misto|mista|gemengd"
    "|blandad|blandat|blandet|mieszany|mieszana|mieszane|smíšený|smíšené|смешанный|смешанная"
    "|змішаний|змішана|karışık|karma|campuran|hỗn hợp|مختلط|مختلطة|ترکیبی|混合|混在|褒贬不一|혼합"
    "|복합",
}
# Answers to a question, which are labels only in a column that is named as one.
_ANSWER_WORDS = {
    Tone.POSITIVE: "yes|y|true|t|recommended|recommend|liked|like|good|fresh|thumbs up|👍"
    "|ja|oui|sí|sim|tak|ano|да|так|evet|ya|có|نعم|بله|是|はい|예|네|wahr|vrai|verdadero|verdadeiro"
    "|vero|waar|sant|sand|prawda|pravda|истина|doğru|empfohlen|recommandé|recomendado|consigliato"
    "|aanbevolen|rekommenderas|anbefales|polecam|polecane|doporučuji|doporučeno|рекомендую"
    "|tavsiye ediyorum|direkomendasikan|推荐|おすすめ|추천|gut|bon|bueno|bom|buono|goed|bra|god"
    "|dobry|хорошо|добре|iyi|baik|tốt|جيد|خوب|好|良い|좋음",
    Tone.NEGATIVE: "no|n|false|f|not recommended|disliked|dislike|bad|rotten|thumbs down|👎"
    "|nein|non|não|nee|nej|nie|ne|нет|ні|hayır|tidak|không|لا|نه|否|いいえ|아니요|아니오|falsch|faux"
    "|falso|onwaar|falskt|falsk|fałsz|nepravda|ложь|yanlış|nicht empfohlen|non recommandé"
    "|no recomendado|não recomendado|non consigliato|niet aanbevolen|rekommenderas inte"
    "|anbefales ikke|nie polecam|niepolecane|nedoporučuji|nedoporučeno|не рекомендую"
    "|tavsiye etmiyorum|tidak direkomendasikan|不推荐|おすすめしません|비추천|schlecht|mauvais|malo"
    "|ruim|cattivo|slecht|dålig|dårlig|zły|špatný|плохо|погано|kötü|buruk|tệ|سيء|بد|差|悪い|나쁨",
}
_UNLABELLED_WORDS = ("unsup", "unlabelled", "unlabeled", "unknown")


def _fold_label(word: str) -> str:
    return fold_words(word) or word


@cache
def _index_words() -> dict[str, tuple[Tone | None, bool]]:
    """Return the tone of each word, and whether the word names a sentiment."""
    return dict.fromkeys(_UNLABELLED_WORDS, (None, False)) | {
        _fold_label(word): (tone, table is _SENTIMENT_WORDS)
        for table in (_ANSWER_WORDS, _SENTIMENT_WORDS)
        for tone, words in table.items()
        for word in words.split("|")
    }


def is_known_label(word: str) -> bool:
    """Return whether `word` is a sentiment, an answer such as "yes", or a word for no label."""
    return _fold_label(word) in _index_words()


def is_sentiment_word(word: str) -> bool:
    """Return whether `word` names a sentiment, as "negative" does and "no" does not."""
    return _index_words().get(_fold_label(word), (None, False))[1]


def get_word_tone(word: str) -> Tone | None:
    """Return the tone that `word` stands for, or None if it is unknown or means no label."""
    return _index_words().get(_fold_label(word), (None, False))[0]
