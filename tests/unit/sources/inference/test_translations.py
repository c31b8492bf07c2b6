"""Headers, label words and dates in each supported language."""

import os
from datetime import UTC, datetime

import pytest

# The columns for text, rating, date, product, author and title.
HEADERS = {
    "ar": "نص المراجعة|التقييم|تاريخ المراجعة|اسم المنتج|اسم المستخدم|العنوان",
    "cs": "Text recenze|Hodnocení|Datum přidání|Název produktu|Jméno zákazníka|Nadpis",
    "da": "Anmeldelse|Stjerner|Dato|Produktnavn|Brugernavn|Overskrift",
    "de": "Rezensionstext|Bewertung|Bewertungsdatum|Artikelname|Kundenname|Überschrift",
    "es": "Texto de la reseña|Valoración|Fecha de publicación|Nombre del producto|Usuario|Título",
    "fa": "متن نظر|امتیاز|تاریخ ثبت|نام محصول|نام کاربر|عنوان",
    "fr": "Avis client|Nombre d'étoiles|Date de l'avis|Nom du produit|Nom client|Titre de l'avis",
    "id": "Isi Ulasan|Penilaian|Tanggal Ulasan|Nama Produk|Nama Pengguna|Judul",
    "it": "Testo della recensione|Voto|Data recensione|Nome prodotto|Nome utente|Titolo",
    "ja": "レビュー本文|評価|投稿日時|商品名|ユーザー名|レビュータイトル",
    "ko": "후기|평점|등록일|상품명|닉네임|제목",
    "nl": "Beoordeling|Sterren|Datum|Productnaam|Gebruikersnaam|Titel",
    "pl": "Treść opinii|Ocena|Data dodania|Nazwa produktu|Użytkownik|Tytuł",
    "pt": "Avaliação|Nota|Data da avaliação|Nome do produto|Nome do cliente|Título",
    "ru": "Текст отзыва|Оценка|Дата отзыва|Название товара|Имя покупателя|Заголовок",
    "sv": "Omdöme|Betyg|Datum|Produktnamn|Användarnamn|Rubrik",
    "tr": "YORUM METNİ|Yıldız|Yorum Tarihi|Ürün Adı|Kullanıcı Adı|Başlık",
    "uk": "Текст відгуку|Оцінка|Дата відгуку|Назва товару|Користувач|Заголовок",
    "vi": "Nội dung đánh giá|Số sao|Ngày đánh giá|Tên sản phẩm|Tên khách hàng|Tiêu đề",
    "zh": "评价内容|星级|评价时间|产品名称|用户昵称|标题",
}
# A label column, and its words for positive, negative and neutral.
LABELS = {
    "ar": "المشاعر|إيجابي|سلبي|محايد",
    "cs": "Štítek|pozitivní|negativní|neutrální",
    "da": "Stemning|positiv|negativ|neutral",
    "de": "Stimmung|Positiv|Negativ|Neutral",
    "es": "Sentimiento|positiva|negativa|neutra",
    "fa": "برچسب|مثبت|منفی|خنثی",
    "fr": "Polarité|POSITIF|NEGATIF|neutre",
    "id": "Sentimen|positif|negatif|netral",
    "it": "Etichetta|positivo|negativo|neutrale",
    "ja": "感情|ポジティブ|ネガティブ|中立",
    "ko": "감정|긍정|부정|중립",
    "nl": "Sentiment|positief|negatief|neutraal",
    "pl": "Wydźwięk|pozytywna|negatywna|neutralna",
    "pt": "Sentimento|positivo|negativo|neutro",
    "ru": "Тональность|Положительный|Отрицательный|Нейтральный",
    "sv": "Etikett|positivt|negativt|neutralt",
    "tr": "Duygu|POZİTİF|OLUMSUZ|Tarafsız",
    "uk": "Тональність|позитивний|негативний|нейтральний",
    "vi": "Cảm xúc|Tích cực|Tiêu cực|Trung lập",
    "zh": "情感|好评|差评|中评",
}
FEBRUARY_THIRD = [
    *("3 فبراير 2026", "٣ فبراير، ٢٠٢٦", "3. února 2026", "3. februar 2026", "3 février 2026"),
    *("Dienstag, 3. Februar 2026", "3 de febrero de 2026", "۳ فوریه ۲۰۲۶", "۱۴ بهمن ۱۴۰۴"),
    *("1404/11/14", "mar. 3 févr. 2026", "03-févr-26", "3 Februari 2026", "3 febbraio 2026"),
    *("2026年2月3日(火)", "2026년 2월 3일", "2026. 2. 3.", "3 februari 2026", "3 lutego 2026"),
    *("3 de fevereiro de 2026", "3 февраля 2026 г.", "den 3 februari 2026", "3 ŞUBAT 2026 Salı"),
    *("3 лютого 2026 р.", "ngày 3 tháng 2 năm 2026", "3 thg 2, 2026", "febrero 3, 2026"),
    *("Bewertet in Deutschland am 3. Februar 2026", "Commenté en France le 3 février 2026"),
    *("2026年2月3日に日本でレビュー済み", "Written February 3, 2026", "Publié le 03.02.2026"),
    *("Date of experience: 3 February 2026", "posted 2026-02-03 by a customer"),
]
THREE_MONTHS_AGO = [
    *("3 months ago", "Edited 3 months ago", "three months ago", "3 months ago on Google"),
    *("قبل 3 أشهر", "před 3 měsíci", "for 3 måneder siden", "vor 3 Monaten", "Hace 3 meses"),
    *("۳ ماه پیش", "il y a 3 mois", "Modifié il y a 3 mois", "3 bulan lalu", "3 mesi fa"),
    *("3 か月前", "3개월 전", "3 maanden geleden", "3 miesiące temu", "há 3 meses", "3 个月前"),
    *("3 месяца назад", "för 3 månader sedan", "3 ay önce", "3 місяці тому", "3 tháng trước"),
]
ONE_YEAR_AGO = [
    *("a year ago", "last year", "un anno fa", "een jaar geleden", "rok temu", "рік тому"),
    *("bir yıl önce", "một năm trước", "منذ سنة", "一年前", "vor einem Jahr", "för ett år sedan"),
    *("Edited a year ago", "setahun lalu", "یک سال پیش", "for et år siden", "um ano atrás"),
]


@pytest.mark.parametrize("header", HEADERS.values(), ids=HEADERS)
def test_translated_header_is_mapped(read_content, header):
    row = "It works well|5|2026-03-01|Kettle|ann|Good"
    roles = ("text", "rating", "date", "product", "author", "title")
    expected = dict(zip(roles, header.split("|"), strict=True))
    assert read_content(f"{header}\n{row}\n").columns == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Antwort des Händlers", "Vielen Dank für Ihre Bewertung"),
        ("Date de commande", "2026-03-01"),
        ("购买时间", "2026-03-01"),
        ("Note moyenne", "4"),
        ("Anzahl Bewertungen", "4"),
        ("Categoria do produto", "Cozinha"),
    ],
)
def test_translated_name_of_another_field_has_no_role(read_column, name, value):
    assert read_column(name, [value]).columns == {"text": "text"}


@pytest.mark.parametrize("first_review", ["Bon avis", "内容好", "Guter Kommentar"])
def test_short_review_is_not_a_translated_header(read_content, first_review):
    assert len(read_content(f"{first_review}\nBroke at once\n", "a.txt").rows) == 2


@pytest.mark.parametrize("words", LABELS.values(), ids=LABELS)
def test_translated_labels_give_tones(read_column, words):
    name, *values = words.split("|")
    result = read_column(name, values)
    assert result["label"] == [True, False, None]
    assert result["tone_label"] == ["positive", "negative", "neutral"]


def test_localized_dates_are_exact(read_column):
    result = read_column("date", FEBRUARY_THIRD)
    assert dict(zip(FEBRUARY_THIRD, result.dates, strict=True)) == dict.fromkeys(
        FEBRUARY_THIRD, "2026-02-03"
    )
    assert set(result["date_is_approximate"]) == {None}


def test_localized_times_are_kept(read_column):
    cells = [
        *("3 février 2026 à 15h30", "3. Februar 2026 um 15:30 Uhr"),
        *("2026년 2월 3일 오후 3:30", "2026年2月3日 下午3:30", "3 de febrero de 2026, 3:30 p. m."),
        *("3 февраля 2026, 18:30 +03:00", "03.02.2026 um 15:30 Uhr", "3 févr. 2026 16:30 UTC+1"),
    ]
    expected = datetime(2026, 2, 3, 15, 30, tzinfo=UTC)
    actual = dict(zip(cells, read_column("date", cells)["reviewed_at"], strict=True))
    assert actual == dict.fromkeys(cells, expected)


def test_month_without_day_is_approximate(read_column):
    cells = ["March 2026", "2026-03", "03/2026", "März 2026", "2026年3月", "Date of stay: Mar 2026"]
    result = read_column("date", [*cells, "marzo de 2026", "tháng 3 năm 2026", "1 March 2026"])
    assert result.dates == ["2026-03-01"] * 9
    assert result["date_is_approximate"] == [True] * 8 + [None]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (THREE_MONTHS_AGO, "2020-03-15"),
        (ONE_YEAR_AGO, "2019-06-15"),
        (["yesterday", "hier", "вчера", "昨天", "Yesterday at 10:30"], "2020-06-14"),
    ],
)
def test_relative_date_counts_back_from_modification_time(read_path, tmp_path, cells, expected):
    path = tmp_path / "a.tsv"
    path.write_text("text\tdate\n" + "".join(f"Good\t{cell}\n" for cell in cells), encoding="utf-8")
    os.utime(path, (0, datetime(2020, 6, 15, 12, tzinfo=UTC).timestamp()))
    result = read_path(path)
    assert dict(zip(cells, result.dates, strict=True)) == dict.fromkeys(cells, expected)
    assert set(result["date_is_approximate"]) == {True}
    assert result.chunks[0].key_overrides["reviewed_at"].null_count == len(cells)


@pytest.mark.parametrize("cell", ["in 2 days", "3 months", "several years ago", "31 février 2026"])
def test_other_phrase_is_unreadable(read_column, cell):
    result = read_column("date", ["2026-03-01", cell])
    assert (result.dates[1], result["date_is_unreadable"]) == (None, [None, True])
