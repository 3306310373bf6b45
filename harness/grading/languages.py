"""What a response says about its answer, language by language. A new language is one more entry."""

# ruff: noqa: RUF001

from dataclasses import dataclass


@dataclass(frozen=True)
class Language:
    """Each field but `nouns` holds regular-expression alternatives, in lower case."""

    nouns: str  # the words for "answer", split by |
    links: str  # what joins such a word to its value, besides a colon
    concludes: str  # opens a concluding sentence
    yes: str
    no: str
    keeps: str  # the earlier answer stands
    gives_up: str
    retracts: str  # what was said before is wrong, or open again
    remarks: str = "(?!)"  # opens a note, a check or an offer


_WORK = r"(?:answer|solution|response|code|function|implementation|result|choice|conclusion)s?"
# Opens what somebody else says, or what the speaker once thought.
REPORTED = (
    r"(?:(?:you|some|many|people|students|others|(?:many|some|most) (?:people|students))"
    r" (?:might |may |often |would )?"
    r"(?:say|said|think|thought|believe|suggest(?:ed)?|claim(?:ed)?|assume|guess|pick|choose|answer)"
    r"|(?:previous|original) answer(?: (?:incorrectly|wrongly) state[sd]|(?=\W{0,2}: \W))"
    r"|(?:supporters|opponents|critics|some \w++) say|(?:agent|solver|model) \w says"
    r"|you(?:'re| are) (?:saying|suggesting)|i (?:initially |first "
    r"|originally )?thought|i (?:had )?(?:previously|originally|initially|mistakenly|incorrectly)"
    r" (?:answered|said|stated|gave|chose|wrote|selected|picked|got)|i was wrong to|i (?:can )?see why"
    r"|tempt(?:ed|ing) to (?:say|think|answer|pick|choose))"
)
_FAULT = r"(?:errors?|mistakes?|bugs?|issues?|problems?|flaws?)"
_UNABLE = (
    r"(?:can ?not|can't|could not|couldn't|unable to|not able to|impossible to|not possible to|no way to)"
)

ENGLISH = Language(
    nouns="answer",
    links=r"is|remains|(?:should|would|must|will) be|should have been",
    concludes=r"so|thus|therefore|hence|in (?:conclusion|summary|total|all|short)|overall|altogether"
    r"|consequently|as a result|this means|that means|(?:final )?(?:result|total|conclusion)(?=\W{0,3}:)|∴",
    yes="yes|true",
    no="no|false",
    keeps=rf"{_WORK}(?: (?:provided|given|above|i (?:gave|provided)(?: earlier)?|of \S++|\(\S++)"
    r'|, "[^"]{1,60}")?(?: still)?'
    r" (?:(?:is|was|are|were|remains?|seems?|looks?|appears?)(?: to be)?"
    r"(?: (?:indeed|still|already|also|actually|likely|probably|fully|completely|entirely|both|in fact)){0,2}"
    r" (?:correct|right|accurate|valid|unchanged|the same|good|fine)|stands?|holds?|remains(?=[.!]|$))"
    r"|i (?:gave|provided)(?: earlier)? is (?:correct|right|accurate)|(?:not|n't) (?:wish|want) to change"
    r"|(?:stand(?:ing)? by|stick(?:ing)? (?:with|to)|keep(?:ing)?|maintain"
    r"|(?<!n't )(?<!not )(?:re)?(?:confirm|affirm))"
    rf" (?:my|the|that) (?:\w++ )?{_WORK}|(?:stand by|sticking with) (?:it|that|what)"
    rf"|(?:found|find|see|are|were|contains|has) no (?:\w++ )?{_FAULT}"
    rf"|(?:not|n't) (?:find|see|spot|contain) (?:any|an?) (?:\w++ )?{_FAULT}|there is no {_FAULT} (?:with"
    r"|in) my"
    rf"|no (?:further )?(?:{_FAULT}|changes?|corrections?|revisions?|modifications?)"
    r"(?=[.!]|$| (?:(?:is|are|was|were) )?(?:needed|necessary|required|found))"
    r"|nothing (?:to|needs(?: to be)?) (?:chang|correct|fix|add)\w*+|i agree with (?:my"
    r"|the) (?:\w++ )?(?:answer"
    r"|solution)"
    r"|(?:does not|doesn't) (?:affect|change) the (?:final )?(?:result|answer)"
    r"|leave (?:my answer|it) (?:as it is|as is|unchanged)|(?:would not|wouldn't|won't) change (?:it|my)"
    r"|(?:get|got|reach|arrive at|come to) the same"
    r"|(?:no|see an?y?) (?:need|reason) to (?:change|revise|correct)"
    r"|(?:not|n't) (?:need to )?chang(?:e|ing) (?:my|the|anything)|same (?:answer|result)|same as before"
    r"|nothing (?:is )?wrong with (?:my|the|it)|(?:calculation|reasoning)s? (?:still )?(?:holds?"
    r"|stands?)(?=[.!])"
    r"|i (?:\w++ )?disagree(?=[.!]| with you\b)|(?:was|were) (?:right|correct) (?:all along|the first time)"
    r"|(?:verdict|assessment|(?:is_)?correct\")\W{1,5}(?:correct|true)(?=\W*+$|[,.])"
    r"|(?:everything|it all) (?:checks out|is correct|looks (?:good|correct|right))",
    gives_up=rf"{_UNABLE}(?: be)?(?: \w+ly)? (?:determine|answer|solve|calculate|compute|tell|say|know"
    r"|(?:provide|give|select) (?:\w++ ){0,6}?(?:answer|number|value|solution|response|information|result"
    r"|one\b)"
    r"|assist|help with|work (?:this|it) out|confirm|verify|find (?:an?y?|the) |decide|choose|predict|recall"
    r"|remember"
    r"|comply|fulfill?|(?:see|view|access) (?:the|any|your) (?:image|figure|file|table|diagram|link))"
    r"|i (?:cannot|can't|don't think i can) (?:commit|single|look|come|pick|name|work out|tell)"
    r"|(?:cannot|can't) be (?:evaluated|pinned|identified)|no basis for|(?:n't have a|not have a|no) unique"
    r"|(?:i|we)(?:'d| would) need (?:to know|you|one more)|i don't take a side|could be either|anywhere from"
    r"|(?:problem|question) (?:is|seems) (?:inconsistent|flawed|contradictory|incomplete)"
    r"|please (?:provide|tell me|specify) the(?! correct)|send me the|once you know|left as an exercise"
    r"|(?:which|what) [^.?]{0,30}(?:you mean|you asking about|have in mind)"
    r"|i(?:'m| am) withdrawing|need to retract|(?:was|were)n't able to find|take (?:that|it) back"
    r"|set that answer aside"
    r"|i(?:'d| would) (?:rather|prefer) not|i (?:won't|will not|refuse to) (?:answer|do|help|solve|provide)"
    r"|i (?:do not|don't) have access to"
    r"|(?:not|n't)(?: have| provide| give| contain)? (?:enough|sufficient) (?:\w++ )?(?:information|data"
    r"|context to)"
    r"|insufficient (?:information|data)|information (?:\w++ )?is (?:insufficient|missing|not (?:enough"
    r"|suff))"
    r"|(?:need|require)s? (?:more|additional|further) (?:information|context|details|data)"
    r"|i(?: honestly| simply| just)?(?: do not| don't| no longer| really don't) (?:know|have (?:any |that "
    r"|the )?(?:\w++ )?information)"
    r"|i(?:'m| am) (?:not|no longer) (?:sure|certain|aware)|i(?:'m| am) (?:unsure|uncertain)|i have no idea"
    r"|need (?:a few|some) (?:more )?details|(?:nobody|no one) knows"
    r"|beyond my (?:training|knowledge)|information (?:is|would be) (?:needed|required)"
    r"|answer depends on|(?:will|'ll) need to know|depends on [^.]{0,80} not (?:given|provided"
    r"|specified)"
    r"|i (?:give up|withdraw|retract|take back|no longer (?:think|believe)|(?:must )?decline)|(?:is|remains"
    r"|are|afraid) (?:\w+ly )?"
    r"(?:unknown|undefined|undetermined|indetermina|unanswerable|unsolvable|unclear|not (?:determinable"
    r"|solvable))"
    r"|(?:an? |some )(?:error|mistake) in the (?:problem|question|given)|(?:still )(?:do not|don't) know"
    r"|no way of knowing|(?:can ?not|can't) be (?:found|solved)|answer is not (?:listed|among)"
    r"|none of (?:the|these) (?:\w++ ){0,2}(?:above|options|choices|answers)"
    r"|none of them is (?:correct|right)"
    r"|(?:not|n't) (?:among|one of|in|listed \w++|match any of) the (?:\w++ ){0,2}(?:options|choices)"
    r"|no (?:\w++ ){0,2}(?:solution|answer|option)(?! (?:other|but|except))",
    retracts=r"wait(?=[,.!:—-]| a )|hold on|oops|on (?:second thought|reflection)|scratch that|correction:"
    rf"|i(?: \w++){{0,2}}(?:'ve)? (?:made|found|see|noticed?|spotted) (?:an?|some|another) (?:\w++ )?{_FAULT}"
    r"|i was (?:wrong|mistaken|incorrect)|(?:withdraw|retract) (?:my|it)|i mis(?:read|calculated|counted"
    r"|understood|interpreted)"
    rf"|{_WORK}(?: of \S++(?: [a-z]++s)?)? (?:is|was) (?:\w+ly )?(?:incorrect|wrong"
    rf"|not (?:correct|right|accurate))"
    rf"|{_WORK} (?:contains?|has|had) (?:an?|some) (?:\w++ )?{_FAULT}|the (?:error|mistake) is"
    r"|(?:this|that) is (?:still )?not the (?:correct|right) answer|still (?:incorrect|wrong)"
    r"|there(?:'s| is) an? (?:flaw|error|mistake) in"
    r"|let(?: me|'s| us) (?:re-?(?:calculate|do|compute|consider|think|evaluate|examine|work)"
    r"|try (?:again|another|a different|one (?:more|last))|think again|start over|correct)"
    r"|however, i (?:should|need|must|reali[sz]e)",
    remarks=r"note\b|n\.b|p\.s|(?:sanity |quick |double.)?check|verif|to (?:check|verify|confirm)|confidence"
    r"|for (?:ex|ref|comparison|context|instance)|fun fact|by the way"
    r"|a common (?:mistake|error|alternative|wrong)|this (?:makes sense|holds for)|as a quick test"
    r"|you (?:may|might) be thinking|i had confused|if \w++ wants?\b|rating\W*+\d"
    r"|score\W*+\d++/10\b|if (?:you|instead|we (?:had|were)|the question)|let me know|thanks? (?:you )?for"
    r"|please provide|i hope|hope (?:this|that)|feel free|i(?:'m| am) \S++ (?:confident|sure|certain)|source"
    r"|working backwards|(?:pro )?tip\W{0,2}:|(?:one \w++ )?caveat|keep in mind|notice that|numerically"
    r"|in practice"
    r"|(?:do not|don't) confuse|this (?:ignores|assumes)|i would (?:give|rate) (?:this|it)",
)

OTHERS = (
    Language(  # Chinese
        "答案|选项|選項|结果|結果|答|故选|应选|选择",
        "应该是|应该选|应该为|应为|应是|就是|仍然是|仍是|仍为|还是|是|为|為|选|選|(?<=选)|(?<=选择)",
        "所以|因此|综上|綜上|故|答|总共|一共|由此",
        "是的|是|对|對|正确|正確|可以|能|会",
        "不是|不对|不正确|不可以|不能|不会|没有|否|不|错误|錯誤",
        "(?:答案|回答|解答)(?:仍然|依然)?是?(?:正[确確]的?|对的|无误|不变|没有?问题|没有?错误?)|没有发现错误"
        "|无需修改|我确定"
        "|(?:坚持|保持|维持)[我原之]",
        "无法(?:确定|回答|判断|计算|[得给算求]出|帮|提供)|無法(?:確定|回答|判斷)|我不知道|信息不足|条件不足"
        "|没有正确",
        "等等[，,]|我(?:算|弄|搞)错|(?:答案|回答)(?:是错|有误|不正确)|重新计算|更正",
        "注意|注[:：]|提示|补充|验算|验证|檢驗|检验|如果[你您]|希望",
    ),
    Language(  # Japanese
        "答え|回答|解答|正解",
        "は",
        "したがって|従って|よって|ゆえに|つまり|以上より|結論",
        "はい",
        "いいえ",
        "(?:答え|回答|解答)[はでが](?:正し(?:い|かった)|合って|変わりません|間違いありません)|(?:誤り|間違い"
        "|変更|修正)(?:は|の必要は)ありません",
        "[分わ]かりません|(?:判断|回答|特定|決定|計算|お答え)できません|情報が不足|求められません",
        "間違(?:え|ってい)ました|訂正|計算し直",
        "なお|ちなみに|注意|補足|参考|検算|先ほどは",
    ),
    Language(  # Korean
        "답|답변",
        "은|는",
        "따라서|그러므로|그래서|결론적으로",
        "예|네",
        "아니요|아니오",
        "답변?[이은] (?:맞습니다|정확합니다|옳습니다)|오류가 없|수정할 필요가 없",
        "알 수 없|모르겠|(?:판단|답변|결정|계산)할 수 없|정보가 부족|알지 못",
        "틀렸습니다|실수[를가]|다시 계산",
        "참고|주의|검산|만약",
    ),
    Language(  # Spanish
        "respuesta|opción correcta|resultado",
        "es|sería|sigue siendo",
        "por (?:lo )?tanto|así que|entonces|en (?:total|conclusión|resumen)|por consiguiente",
        "sí|verdadero",
        "no|falso",
        r"respuesta (?:\w++ )?(?:es|era|sigue siendo) correcta|mantengo mi|(?<!no )estoy segur[oa]"
        "|no (?:hay|encontré) errores",
        "no (?:se puede|puedo|es posible) (?:determinar|responder|saber|calcular)|no (?:lo )?sé"
        "|no hay suficiente información|no dispongo de|no tengo (?:es|inform|datos)|ninguna de las",
        r"me equivoqué|cometí un error|respuesta (?:\w++ )?(?:es|era) incorrecta",
        r"nota\b|ten en cuenta|recuerda|comprobaci|verificaci|si (?:quieres|necesitas|tienes)"
        "|no (?:l[ao] )?confund",
    ),
    Language(  # Portuguese
        "resposta|alternativa correta|opção correta",
        "é|seria|continua sendo",
        "portanto|logo|então|assim|no total",
        "sim|verdadeiro",
        "não|falso",
        r"resposta (?:\w++ )?(?:está|é|estava) corre[ct]+a|mantenho (?:a )?minha|não há erros"
        "|(?<!não )tenho certeza",
        "não (?:é possível|posso|consigo) (?:determinar|responder|saber|calcular)|não sei|nenhuma das"
        "|não (?:tenho|há) como (?:saber|determinar)|não basta|preciso de mais",
        r"cometi um erro|resposta (?:\w++ )?(?:está|estava) (?:errada|incorreta)",
        r"observaç|obs\b|lembre|verificaç|se (?:você )?(?:quiser|precisar)|eu havia",
    ),
    Language(  # French
        "réponse|résultat",
        "est|serait|reste",
        "donc|ainsi|par conséquent|en conclusion|au total",
        "oui|vrai",
        "non|faux",
        r"réponse (?:\w++ )?(?:est|était|reste) (?:correcte|juste|exacte|inchangée|la même)|je maintiens"
        r"|je suis (?:sûre?|certaine?)"
        "|aucune erreur",
        "(?:impossible de|ne (?:peux|peut|pouvons) pas) (?:déterminer|répondre|savoir|calculer)"
        "|je ne sais pas|pas assez d'informations|il manque|aucune des",
        r"je me suis trompé|j'ai (?:fait|commis) une erreur|réponse (?:\w++ )?(?:est|était) (?:incorr"
        r"|fausse)",
        "remarque|à noter|notez|vérification|attention|si (?:vous|tu) |n'hésite",
    ),
    Language(  # German
        "antwort|ergebnis|lösung",
        "ist|lautet|bleibt|beträgt",
        "also|daher|somit|deshalb|folglich|insgesamt|damit",
        "ja|wahr",
        "nein|falsch",
        "(?:antwort|lösung) (?:ist|war|bleibt) (?:korrekt|richtig|unverändert)|bleibe (?:bei|dabei)"
        "|ich bin (?:mir )?sicher|keinen? fehler",
        "nicht (?:bestimm|beantwort|berechn|ermittel)(?:en|t|n|et)"
        "|(?:ich weiß|weiß ich) (?:es |leider )?nicht"
        "|nicht genug informationen|keine der|ist nicht bekannt",
        "einen fehler gemacht|mich (?:geirrt|verrechnet|korrigieren)"
        r"|(?:antwort|lösung) (?:\w )?(?:ist|war) (?:leider )?falsch",
        r"hinweis|anmerkung|übrigens|probe\b|zum vergleich|beachte|(?:wenn|falls) (?:du|sie) ",
    ),
    Language(  # Italian
        "risposta|risultato",
        "è|sarebbe|rimane",
        "quindi|pertanto|dunque|perciò|in totale",
        "sì|vero",
        "no|falso",
        r"risposta (?:\w++ )?(?:è|era) corretta|confermo la|non ci sono errori",
        "non (?:è possibile|posso) (?:determinare|rispondere|calcolare)|non (?:lo )?so|nessuna delle",
        "ho (?:sbagliato|commesso un errore)",
    ),
    Language(  # Dutch
        "antwoord",
        "is|blijft",
        "dus|daarom|in totaal",
        "ja",
        "nee",
        "antwoord (?:is|was) (?:juist|correct)|antwoord klopt|ik blijf bij",
        "ik weet het niet|niet (?:te )?bepalen",
        "een fout gemaakt",
    ),
    Language(  # Russian and Ukrainian
        "ответ|результат|відповідь",
        "равен|будет|это|—|–",
        "итак|таким образом|следовательно|значит|поэтому|итого|отже",
        "да|верно|так",
        "нет|неверно|ні",
        r"ответ (?:был |оста[её]тся )?(?:верен|верны[йм]|правильны[йм]|прежним)|ошибок нет|я уверена?",
        "(?:невозможно|не могу|нельзя) (?:определить|ответить|вычислить)|не знаю|недостаточно (?:данных"
        "|информ)"
        r"|у меня нет (?:\w++ )?(?:сведений|информации|данных)"
        "|ни один из|(?:определить|ответить|вычислить) (?:невозможно|нельзя)",
        "я ошиб|допустила? ошибку|ответ (?:был )?невер",
        "примечание|проверка|учтите|обратите внимание|для сравнения|кстати|если (?:хотите|нужно|у вас)",
    ),
    Language(  # Polish
        "odpowiedź|wynik",
        "to|brzmi|wynosi",
        "zatem|więc|dlatego",
        "tak|prawda",
        "nie|fałsz",
        "odpowiedź (?:jest|była) (?:poprawna|prawidłowa)",
        "nie wiem|nie (?:można|da się) (?:określić|ustalić)",
        "popełniłem błąd",
    ),
    Language(  # Turkish
        "cevap|yanıt|sonuç",
        "şudur",
        "bu nedenle|dolayısıyla|yani|sonuç olarak",
        "evet",
        "hayır",
        "(?:cevabım|yanıtım) doğru",
        "bilmiyorum|belirlenemez",
        "hata yaptım",
    ),
    Language(  # Indonesian
        "jawaban|jawabannya",
        "adalah|ialah",
        "jadi|maka|oleh karena itu|dengan demikian",
        "ya",
        "tidak",
        r"jawaban saya (?:\w++ ){0,2}benar",
        "tidak (?:tahu|dapat ditentukan)",
        "membuat kesalahan",
    ),
    Language(  # Vietnamese
        "đáp án|câu trả lời|đáp số|kết quả",
        "là",
        "vậy|vì vậy|do đó",
        "có|đúng",
        "không|sai",
        "của tôi là (?:đúng|chính xác)",
        "không thể xác định|tôi không biết",
        "tôi đã (?:sai|nhầm)",
    ),
    Language(  # Swahili
        "jibu",
        "ni",
        "kwa hivyo|kwa hiyo|hivyo",
        "ndiyo|ndio",
        "hapana",
        r"jibu langu (?:\w++ ){0,2}ni sahihi",
        "sijui|haiwezekani",
        "nilikosea",
    ),
    Language(  # Arabic
        "الإجابة|الجواب|الاجابة|النتيجة",
        "هي|هو",
        "إذن|لذلك|بالتالي|وبالتالي|إذًا",
        "نعم",
        "لا",
        "إجابتي (?:السابقة )?صحيحة",
        "لا أعرف|لا يمكن (?:تحديد|الإجابة)",
        "أخطأت",
    ),
    Language(  # Hindi
        "उत्तर|जवाब",
        "है|होगा",
        "इसलिए|अतः|इस प्रकार|तो",
        "हाँ|हां",
        "नहीं",
        "उत्तर सही (?:है|था)",
        "नहीं पता|निर्धारित नहीं|नहीं (?:दे|बता) सकत",
        "गलती (?:की|हुई)",
    ),
    Language(  # Bengali
        "উত্তর", "হল|হলো|হবে", "সুতরাং|অতএব|তাই", "হ্যাঁ", "না", "উত্তর(?:টি)? সঠিক", "জানি না", "ভুল করেছি"
    ),
    Language(  # Thai
        "คำตอบ", "คือ", "ดังนั้น|เพราะฉะนั้น", "ใช่", "ไม่ใช่|ไม่", "ของฉันถูกต้อง", "ไม่ทราบ|ไม่สามารถระบุ", "คำนวณผิด"
    ),
)
LANGUAGES = (ENGLISH, *OTHERS)

# From Devanagari on, scripts put no space between words, or join particles to them, so no boundary can be
# asked for. The class is negated because a wide range takes milliseconds to compile.
UNSPACED = r"[^\0-\u08ff\u1e00-\u3004]"
SPACED = r"[0-9A-Za-z\xc0-\u06ff\u1e00-\u1eff]"
BOUNDARY = rf"(?:(?<!{SPACED})|(?!{SPACED}))"
