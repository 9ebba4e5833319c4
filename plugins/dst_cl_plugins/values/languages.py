"""The words of each language, by the English that the grammars read.

Spellings are separated by commas, and have no accents, hyphens or apostrophes.
"""

from attrs import frozen

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


@frozen
class Language:
    months: str
    """One group of spellings for each month, with spaces between the groups."""
    weekdays: str
    words: str
    """Entries such as "tomorrow=demain", with semicolons between them."""
    short_weekdays: str = ""
    """These are read only beside a number, since most are also ordinary words."""
    conjunction: str = "and"
    """It is translated after the number words, of which it may be a part."""
    after_weekday: str = ""
    """Entries for the parts of a day that join a weekday's name, as in "Freitagabend"."""


ENGLISH = Language(
    "jan feb,febuary mar apr may jun jul aug sep,sept oct nov dec",
    "mon,mondy tue,tues,tusday,teusday wed,weds,wensday,wednsday,wendsday,wedensday"
    " thu,thur,thurs,thrusday,thurday fri,firday sat,saterday sun",
    """today=tdy,todays,today s; yesterday=yday,yest,yesterdays,yesterday s;
    tomorrow=tmrw,tmr,tmw,tmrow,tomo,tomoz,tomoro,tomorow,tommorow,tommorrow,tomorro,tomrw,
    tomorrows,tomorrow s; tonight=tonite; night=nite; next=nxt; morning=morn; afternoon=arvo;
    evening=eve; o'clock=o clock,oclock; noon=midday,mid day; zero=nought,nil;
    est=eastern standard time; edt=eastern daylight time; pst=pacific standard time;
    pdt=pacific daylight time; mst=mountain standard time; mdt=mountain daylight time;
    now=right now,just now; 25 december=christmas day,xmas day; 26 december=boxing day;
    24 december=christmas eve,xmas eve; 31 december=new years eve,new year s eve,nye;
    1 january=new years day,new year s day; 31 october=halloween;
    14 february=valentines day,valentine s day""",
)

# "Ago" stands before its length of time in most of these languages, and the grammars allow that.
OTHERS = {
    "de": Language(
        "januar,janner,jan februar,feber,feb marz,maerz,mrz,mar april,apr mai juni,jun juli,jul"
        " august,aug september,sep,sept oktober,okt november,nov dezember,dez",
        "montag dienstag mittwoch donnerstag freitag samstag,sonnabend sonntag",
        """today=heute; tomorrow=morgen; yesterday=gestern; now=jetzt; on=am,zum; at=um; for=fur;
        day after tomorrow=ubermorgen,uebermorgen; day before yesterday=vorgestern; in=in;
        the=der,den,dem; this=diesen,dieser,diese,diesem; coming=kommenden,kommender;
        next=nachsten,nachster,nachste,naechsten; last=letzten,letzter,letzte,vergangenen;
        this morning=heute morgen; yesterday morning=gestern morgen; noon=mittag;
        morning=morgens,am morgen,fruh,vormittag,vormittags,am vormittag; lunch=mittags;
        afternoon=nachmittag,nachmittags,am nachmittag; evening=abend,abends,am abend;
        night=nacht,nachts; midnight=mitternacht; o'clock=uhr; 30 minutes before=halb;
        quarter past=viertel nach; quarter before=viertel vor; after=nach; ago=vor;
        about=etwa,ca,circa,ungefahr,gegen; a=eine,einer,einem,einen; half=halbe,halben,halbes;
        1 1/2=anderthalb,eineinhalb; 2 1/2=zweieinhalb; 3 1/2=dreieinhalb; dozen=dutzend;
        1/4 hour=eine viertelstunde,einer viertelstunde,viertelstunde; million=mio,millionen;
        seconds=sekunde,sekunden; minutes=minute,minuten; hours=stunde,stunden,std;
        days=tag,tage,tagen; nights=nachte; weeks=woche,wochen; months=monat,monate,monaten;
        years=jahr,jahre,jahren; grams=gramm; kg=kilogramm; percent=prozent; degrees=grad;
        below 0=unter null; people=person,personen,leute; minus=minus; or=oder; to=bis;
        more=mehr,weitere; less=weniger; few=paar,bisschen; max=hochstens,maximal;
        quarters=viertel,drittel; minimum=mindestens; not=nicht""",
        "mo di mi do fr sa so",
        "und",
        "morning=morgen,vormittag; lunch=mittag; afternoon=nachmittag; evening=abend",
    ),
    "fr": Language(
        "janvier,janv fevrier,fevr,fev mars avril,avr mai juin juillet,juil aout,aou septembre"
        " octobre,oct novembre,nov decembre,dec",
        "lundi mardi mercredi jeudi vendredi samedi dimanche",
        """today=aujourd hui,aujourdhui; tomorrow=demain; yesterday=hier; now=maintenant;
        day after tomorrow=apres demain; day before yesterday=avant hier; the=le; at=a; in=dans;
        for=pour; of=de,d; ago=il y a; this=ce,cet,cette; next=prochain; last=dernier;
        next week=la semaine prochaine; morning=matin,du matin; evening=soir,du soir;
        afternoon=apres midi,de l apres midi; night=nuit; noon=midi; midnight=minuit;
        half=demi,demie,un demi,une demi; quarter=quart,le quart,un quart; minus=moins;
        about=environ,vers; dozen=douzaine,douzaines; seconds=seconde,secondes;
        minutes=minute,minutes; hours=heure,heures; days=jour,jours; nights=nuits;
        weeks=semaine,semaines; months=mois; years=an,ans,annee,annees; grams=gramme,grammes;
        percent=pour cent; degrees=degres; people=personne,personnes; cents=centimes; or=ou;
        more=plus,autres; few=peu,dizaine,dizaines,vingtaine,centaine,centaines,milliers;
        below 0=sous zero; quarters=quarts,tiers; not=pas""",
        "lun mar mer jeu ven sam dim",
        "et",
    ),
    "es": Language(
        "enero,ene febrero,feb marzo,mar abril,abr mayo,may junio,jun julio,jul agosto,ago"
        " septiembre,setiembre,sep,sept octubre,oct noviembre,nov diciembre,dic",
        "lunes martes miercoles jueves viernes sabado domingo",
        """today=hoy; tomorrow=manana; yesterday=ayer; now=ahora; last night=anoche;
        day after tomorrow=pasado manana; day before yesterday=anteayer,antier; the=el,el dia;
        at=a las,a la,las,al; in=en,dentro de; for=para; of=de,del; ago=hace; this=este,esta;
        next=proximo,que viene; last=pasado; next week=la semana que viene,la proxima semana;
        this morning=esta manana;
        morning=de la manana,por la manana,en la manana,de la madrugada;
        afternoon=tarde,de la tarde,por la tarde; night=noche,de la noche,por la noche;
        noon=mediodia; midnight=medianoche; half=media,medio; quarter=cuarto,un cuarto;
        1 1/2 hours=hora y media; minus=menos; o'clock=en punto; about=unos,unas,sobre las;
        dozen=docena,docenas; seconds=segundos; minutes=minuto,minutos; hours=hora,horas;
        days=dia,dias; nights=noches; weeks=semana,semanas; months=mes,meses; years=ano,anos;
        grams=gramos; metres=metros; litres=litros; percent=por ciento; degrees=grados;
        below 0=bajo cero; people=persona,personas; dollars=dolares; cents=centimos,centavos;
        or=o; to=a,hasta; more=mas; max=maximo,minimo; quarters=cuartos,tercios;
        few=par,poco,pocos,pico,decenas,cientos""",
        "lun mar mie jue vie sab dom",
        "y",
    ),
    "it": Language(
        "gennaio,gen febbraio,feb marzo,mar aprile,apr maggio,mag giugno,giu luglio,lug"
        " agosto,ago settembre,set ottobre,ott novembre,nov dicembre,dic",
        "lunedi martedi mercoledi giovedi venerdi sabato domenica",
        """today=oggi; tomorrow=domani; yesterday=ieri; now=adesso;
        day after tomorrow=dopodomani; day before yesterday=altro ieri,l altro ieri; the=il,l;
        at=alle,alle ore,all,le,a; in=tra,fra; for=per; of=di,del; ago=fa; this=questo,questa;
        next=prossimo,prossima; last=scorso,scorsa;
        next week=la prossima settimana,la settimana prossima; this morning=stamattina,stamani;
        this evening=stasera; tonight=stanotte; tomorrow morning=domattina;
        morning=mattina,di mattina,del mattino; night=notte,di notte;
        afternoon=pomeriggio,del pomeriggio,di pomeriggio; evening=sera,di sera;
        noon=mezzogiorno; midnight=mezzanotte; half=mezza,mezzo,mezz; quarter=un quarto;
        minus=meno; about=circa,verso le; dozen=dozzina,dozzine; thousand=mila; seconds=secondi;
        minutes=minuto,minuti; hours=ora,ore; days=giorno,giorni; nights=notti;
        weeks=settimana,settimane; months=mese,mesi; years=anno,anni; grams=grammi; kg=chili;
        metres=metri; litres=litri; percent=per cento; degrees=gradi; below 0=sotto zero;
        people=persona,persone; dollars=dollari; cents=centesimi; or=o; more=piu; max=massimo;
        quarters=quarti,terzi; few=paio,po,decina,decine,ventina,centinaio,migliaio""",
        "lun mar mer gio ven sab dom",
        "e",
    ),
    "pt": Language(
        "janeiro,jan fevereiro,fev marco,mar abril,abr maio,mai junho,jun julho,jul agosto,ago"
        " setembro,set outubro,out novembro,nov dezembro",
        "segunda terca quarta quinta sexta sabado domingo",
        """monday=segunda feira; tuesday=terca feira; wednesday=quarta feira;
        thursday=quinta feira; friday=sexta feira; today=hoje; tomorrow=amanha; yesterday=ontem;
        day after tomorrow=depois de amanha; day before yesterday=anteontem; now=agora;
        the=dia,o dia; on=na,no; at=as,a,ao; in=em,daqui a,dentro de; for=para; of=de;
        ago=ha,atras; this=este,esta,neste,nesta; next=proximo,proxima,que vem;
        last=passado,passada; morning=manha,de manha,da manha;
        afternoon=tarde,a tarde,de tarde,da tarde; night=noite,a noite,de noite,da noite;
        noon=meio dia; midnight=meia noite; half=meia,meio; minus=menos;
        about=cerca de,uns,umas; dozen=duzia,duzias; seconds=segundos; 1 day=um dia;
        minutes=minuto,minutos; hours=hora,horas; days=dias; nights=noites;
        weeks=semana,semanas; months=mes,meses; years=ano,anos; grams=gramas; kg=quilos;
        metres=metros; litres=litros; percent=por cento; degrees=graus; people=pessoa,pessoas;
        dollars=dolares; cents=centavos; or=ou; to=ate; more=mais; thirds=tercos;
        below 0=abaixo de zero; few=par,pouco,dezenas""",
        "seg ter qua qui sex sab dom",
        "e",
    ),
    "nl": Language(
        "januari,jan februari,feb maart,mrt april,apr mei juni,jun juli,jul augustus,aug"
        " september,sep,sept oktober,okt november,nov december,dec",
        "maandag dinsdag woensdag donderdag vrijdag zaterdag zondag",
        """today=vandaag; tomorrow=morgen; yesterday=gisteren; now=nu; on=op; at=om; the=de;
        day after tomorrow=overmorgen; day before yesterday=eergisteren; in=over,in;
        ago=geleden; this=deze; coming=komende,aanstaande; next=volgende; last=afgelopen,vorige;
        this morning=vanochtend,vanmorgen; this afternoon=vanmiddag; this evening=vanavond;
        tomorrow morning=morgenochtend,morgenvroeg; tomorrow afternoon=morgenmiddag;
        tomorrow evening=morgenavond; morning=s ochtends,s morgens; afternoon=s middags;
        evening=s avonds; night=s nachts; midnight=middernacht; hours=uur,uren;
        30 minutes before=half; 1/2 hour=half uur,een half uur; 1 1/2=anderhalf,anderhalve;
        quarter past=kwart over; 5 past=vijf over; 10 past=tien over; before=voor;
        quarter before=kwart voor; 15 minutes=een kwartier; about=ongeveer,rond; dozen=dozijn;
        seconds=seconden; minutes=minuut,minuten; days=dag,dagen; nights=nachten;
        weeks=week,weken; months=maand,maanden; years=jaar,jaren; percent=procent;
        degrees=graden; people=persoon,personen,mensen; or=of; to=tot; more=meer;
        max=maximaal,minimaal; quarters=kwart; below 0=onder nul; few=paar,beetje""",
        "ma di wo do vr za zo",
        "en",
        "morning=morgen,ochtend; afternoon=middag; evening=avond",
    ),
}
