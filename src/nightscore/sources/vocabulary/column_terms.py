"""Splits a column name in any supported language into the concepts that it is composed of.

"Datum der Bewertung", "Дата отзыва" and "评论时间" each combine a date with a review.
"""

import re
from collections import defaultdict
from functools import cache, lru_cache
from typing import NamedTuple

from nightscore.sources.vocabulary.folding import fold_words

# An underscore is a space. A term of five or more letters, or in a CJK script, also matches inside
# a compound or an inflected form, unless it starts with "=".
_TERMS = {
    "review": "rezension kommentar erfahrungsbericht meinung avis commentaire temoignage "
    "=critique resena comentario opinion_del opiniones resenha opiniao recensione recensioni "
    "commento commenti opinione recensie opmerking ervaring reactie recension omdome anmeldelse "
    "opinia opinie opinii recenzj komentar recenze nazor отзыв комментари мнение відгук коментар "
    "yorum inceleme gorus ulasan tanggapan binh_luan nhan_xet مراجعة تعليق رأي الرأي نظر نظرات "
    "دیدگاه کامنت 评论 評論 点评 评语 留言 反馈 意见 短评 レビュー 口コミ クチコミ コメント 感想 "
    "意見 리뷰 후기 댓글 의견 상품평 구매평 코멘트",
    "content": "inhalt =texte contenu =texto contenido conteudo testo contenuto tekst inhoud "
    "innehall indhold tresc obsah текст содержание зміст metin metni icerik icerigi teks isi "
    "konten noi_dung نص محتوى متن محتوا 内容 內容 正文 文本 本文 テキスト 내용 본문 텍스트",
    # These mean a rating in some exports, and the text in others.
    "evaluation": "bewertung =evaluation evaluacion valoracion avaliacao valutazione giudizio "
    "beoordeling bedommelse hodnoceni degerlendirme penilaian danh_gia تقييم ارزیابی 评价 評價 "
    "評価 평가",
    "rating": "zufrieden satisfait satisfech satisfeit soddisfatt tevreden "
    "sterne punktzahl punkte zufriedenheit gesamtnote =note notation etoile puntuacion "
    "puntaje calificacion estrella satisfaccion nota estrela classificacao pontuacao satisfacao "
    "voto =stelle punteggio soddisfazione sterren cijfer waardering tevredenheid betyg stjarn "
    "poang stjerne karakter vurdering ocena oceny gwiazd hvezd znamka оценк рейтинг звезд балл "
    "оцінк зірк бал puan puani yildiz memnuniyet nilai skor bintang peringkat sao so_sao diem "
    "diem_so xep_hang نجوم درجة امتیاز ستاره نمره 评分 評分 星级 打分 分数 得分 满意度 星 評点 "
    "点数 スコア 満足度 별점 평점 점수 만족도",
    "label": "stimmung tonalitat sentimiento sentimento polaridad polarite polarita etiqueta "
    "etiquette etichetta rotulo etikett stemning kansla sentyment wydzwiek etykieta stitek "
    "тональн метка мітка настро duygu etiket sentimen cam_xuc nhan مشاعر تصنيف برچسب احساس 情感 "
    "情绪 标签 標籤 感情 ラベル 極性 감정 감성 라벨 레이블",
    "recommendation": "empfehl empfohlen recommand recommande recommandation recomend recomiend "
    "consigli aanbeveel aanraad poleci polecen "
    "raccomand aanbevel aanbevol aanrad rekommend anbefal poleca polecis doporuc рекоменд tavsiye "
    "rekomendasi gioi_thieu توصي توصیه پیشنهاد 推荐 推薦 おすすめ 薦め 勧め 추천",
    "title": "titel uberschrift betreff titre titulo asunto titolo rubrik overskrift tytul nadpis "
    "titulek заголовок тема baslik basligi judul tieu_de عنوان 标题 標題 タイトル 件名 見出し "
    "제목",
    "date": "datum zeitpunkt zeitstempel zeit horodat fecha marca_temporal =data dato tidspunkt "
    "tidsstampel czas дата время час tarih zaman tanggal tgl waktu ngay thoi_gian تاريخ وقت زمان "
    "日期 时间 時間 日付 日時 投稿日 作成日 登録日 タイムスタンプ 날짜 일시 일자 시간 작성일 "
    "등록일",
    "posted": "erstell veroffentlich =publication publie publicacion publicacao publicado "
    "creacion criacao pubblicazione creazione geplaatst publicer oprettet dodania publikacj "
    "vytvoreni публикаци создани публікаці створен yayin dibuat dang ثبت نشر 发布 发表 创建 提交 "
    "投稿 作成 작성 등록",
    "updated": "aktualis geandert mise_a_jour mis_a_jour modifie_le actualiza atualiza modificad "
    "aggiorna bijgewerkt gewijzigd uppdater opdater aktualiz обновлен изменен оновлен guncelle "
    "diperbarui cap_nhat تحديث بروزرسانی ویرایش 更新日 更新 修改 수정일 수정",
    "id": "nummer nr numero identifiant identificador codigo codice numer cislo номер "
    "идентификатор ідентифікатор код kimlik numarasi nomor kode ma معرف رقم شناسه کد 编号 編號 "
    "番号 번호 아이디",
    "product": "produk artikel produit =producto =productos articulo produto prodotto articolo "
    "vare vara towar zbozi vyrobek товар продукт приложени застосун urun urunu uygulama aplikasi "
    "barang san_pham منتج تطبيق محصول کالا 商品 产品 產品 应用 店铺 酒店 製品 アプリ 店舗 상품 "
    "제품 앱",
    "author": "autor verfasser rezensent auteur schrijver recensent forfatt anmelder автор yazar "
    "yazan yorumcu penulis pengulas tac_gia كاتب نویسنده 作者 评论者 评论人 评价人 昵称 投稿者 "
    "レビュアー ニックネーム 작성자 닉네임",
    "person": "benutzer nutzer kunde utilisateur =client cliente usuario utente gebruiker klant "
    "anvandar kund bruger uzytkownik klient uzivatel zakaznik пользовател клиент покупател "
    "користувач клієнт kullanici musteri pengguna pelanggan nguoi_dung nguoi khach_hang مستخدم "
    "عميل کاربر مشتری 用户 用戶 买家 顾客 客户 会员 ユーザー 顧客 사용자 고객 회원 구매자",
    "name": "nom nombre nome naam namn navn nazwa nazev jmeno imie имя название наименование "
    "назва ім_я ad adi isim ismi nama ten اسم نام 名称 名稱 名前 名 이름 명",
    "country": "land pays pais paese nazione kraj zeme страна країна ulke negara quoc_gia بلد "
    "دولة کشور 国家 國家 国 국가",
    "version": "versao versione versie wersja verze версия версія surum versiyon versi phien_ban "
    "إصدار نسخة 版本 バージョン 버전",
    "language": "sprache langue idioma lingua taal sprak sprog jezyk jazyk язык мова dil bahasa "
    "ngon_ngu لغة زبان 语言 語言 言語 언어",
    "pros": "vorteile positives avantages points_positifs points_forts ventajas lo_mejor a_favor "
    "vantagens pontos_positivos vantaggi pregi voordelen pluspunten fordelar fordele zalety plusy "
    "klady vyhody достоинства плюсы преимущества переваги плюси artilar avantajlar kelebihan "
    "uu_diem إيجابيات مميزات مزایا نقاط_قوت 优点 優點 良い点 良かった点 メリット 長所 장점 "
    "좋은_점 좋았던_점",
    "cons": "nachteile negatives inconvenients points_negatifs points_faibles desventajas lo_peor "
    "=contras =contra desvantagens pontos_negativos svantaggi =contro difetti nadelen minpunten "
    "nackdelar ulemper wady minusy zapory nevyhody недостатки минусы недоліки мінуси eksiler "
    "dezavantajlar kekurangan nhuoc_diem سلبيات عيوب معایب نقاط_ضعف 缺点 缺點 不足 悪い点 "
    "悪かった点 デメリット 短所 단점 아쉬운_점",
    "overall": "gesamt =generale =globale geral algemene algemeen samlet ogolna celkov общая "
    "общий загальн genel keseluruhan tong_the 总体 综合 総合 종합 전체",
    "average": "durchschnitt moyenne moyen promedio =media medio gemiddeld genomsnitt snitt "
    "gennemsnit sredni prumer средн середн ortalama rata_rata trung_binh متوسط میانگین 平均 평균",
    "reply": "antwort reponse respuesta resposta risposta antwoord svar odpowiedz odpoved ответ "
    "відповід yanit cevap cevabi balasan tra_loi رد پاسخ 回复 回覆 返信 답변 답글 ubersetz traduc "
    "traduz tradu vertal перевод ceviri terjemah 翻译 翻訳 번역",
    "count": "anzahl hilfreich cantidad quantidade quantita aantal antal liczba pocet "
    "utile количеств полезн кількість sayisi jumlah so_luong عدد تعداد 数量 点赞 有用 件数 数 "
    "개수 수",
    # Events other than the review, whose date or id is not the review's.
    "event": "bestell kauf liefer geburt commande achat livraison naissance pedido compra entrega "
    "nacimiento acquisto ordine aankoop kopdatum bestall zakup zamowieni objednav nakup заказ "
    "покупк замовлен рождени siparis satin_alma pembelian pesanan don_hang mua شراء طلب خرید "
    "سفارش 订单 购买 下单 采集 抓取 注文 購入 주문 구매",
    "contact": "correo courriel e_posta eposta telefon telephone telefoon telepon adres direccion "
    "endereco indirizzo vorname nachname prenom apellido sobrenome cognome voornaam achternaam "
    "efternamn fornamn efternavn fornavn nazwisko prijmeni soyad profil perfil profiel почта "
    "телефон адрес фамилия фио профил аватар пошта прізвище профіл alamat dien_thoai ho_ten "
    "dia_chi بريد هاتف ایمیل تلفن موبایل 邮箱 郵箱 电话 手机号 地址 头像 姓名 主页 メール 電話 "
    "住所 氏名 プロフィール 이메일 전화 연락처 주소 프로필 성명",
}
# These combine with the terms above, as in "ID Produk", but never identify a role by themselves.
_ENGLISH_TERMS = {
    "review": "review comment feedback",
    "content": "text",
    "rating": "rating score",
    "date": "date",
    "id": "id no",
    "name": "name",
    "product": "product app",
    "person": "user",
    "version": "=version",
    "label": "label sentiment",
}
_CONNECTORS = (
    "de del della di da do du des der d l la le el van av af pa am il e et y und i wa cua "
    "ihre ihr votre tu su sua uw din ваш ваша ваше 的 の 의 ال"
)
_CJK_PATTERN = re.compile("[\u3040-\u9fff\uac00-\ud7af]")
# The boundaries between a Latin word and a CJK script, and Arabic's attached article.
_BOUNDARY_PATTERN = re.compile(r"(?<=[a-z])(?=[\u3040-\ud7af])|(?<=[\u3040-\ud7af])(?=[a-z])|\bال")
_MIN_PARTIAL_MATCH_LENGTH = 5
_MAX_INFLECTION_LENGTH = 3


class _Term(NamedTuple):
    text: str
    concept: str
    is_whole_word: bool
    is_english: bool


class NameConcepts(NamedTuple):
    """The concepts in a name. `is_complete` means that it has no other words."""

    concepts: frozenset[str]
    is_complete: bool


def _fold_name(name: str) -> str:
    return " ".join(_BOUNDARY_PATTERN.sub(" ", fold_words(name)).split())


@cache
def _index_terms() -> dict[str, list[_Term]]:
    """Return the terms by their first character, longest first."""
    terms = []
    for table in (_TERMS, _ENGLISH_TERMS, {"": _CONNECTORS}):
        for concept, spellings in table.items():
            for spelling in spellings.split():
                text = _fold_name(spelling)
                is_short = len(text) < _MIN_PARTIAL_MATCH_LENGTH and not _CJK_PATTERN.match(text)
                is_whole_word = is_short or spelling.startswith("=")
                terms.append(_Term(text, concept, is_whole_word, table is not _TERMS))
    index = defaultdict(list)
    for term in sorted(terms, key=lambda term: -len(term.text)):
        index[term.text[:1]].append(term)
    return dict(index)


@lru_cache(maxsize=4096)
def find_concepts(name: str) -> NameConcepts:
    """Return the concepts in `name`, or none if it has only English words."""
    text = f" {_fold_name(name)} "
    matches, residue, offset = [], "", 1
    while offset < len(text):
        for term in _index_terms().get(text[offset], ()):
            end = offset + len(term.text)
            if not text.startswith(term.text, offset):
                continue
            # A short term may end a compound, as in "Produktnavn" and "Gebruikersnaam".
            ends_compound = len(term.text) > 3 and "+" in residue[-3:].rpartition(" ")[2]
            if not term.is_whole_word or (
                text[end] == " " and (text[offset - 1] == " " or ends_compound)
            ):
                matches.append(term)
                residue, offset = residue + "+", end
                break
        else:
            residue, offset = residue + text[offset], offset + 1
    if all(term.is_english for term in matches):
        return NameConcepts(frozenset(), is_complete=False)
    word_pattern = rf"(\+[^+\u3040-\ud7af]{{0,{_MAX_INFLECTION_LENGTH}}})+"
    is_complete = all(re.fullmatch(word_pattern, word) for word in residue.split())
    return NameConcepts(frozenset(term.concept for term in matches) - {""}, is_complete)
