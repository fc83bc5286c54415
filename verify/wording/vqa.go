package wording

import (
	"regexp"
	"strconv"
	"strings"
)

const (
	vqaFullAgreement = 3
	vqaPunctuation   = ";/[]\"{}()=+\\_-><@`,?!"
)

var (
	commaInNumber     = regexp.MustCompile(`\d,\d`)
	stopBeforeNoDigit = regexp.MustCompile(`\.+(\D|$)`)
	articles          = setOf(`a an the`)
	// Contractions match with or without their apostrophes, except those that would become another word ("we'll").
	contractions = setOf(`aint arent cant couldve couldnt couldntve didnt doesnt dont hadnt hadntve hasnt havent hed hedve hes
		howd howll hows isnt itd itdve itll maam mightnt mightntve mightve mustnt mustve neednt notve oclock oughtnt shant
		shedve shouldve shouldnt shouldntve somebodyd somebodyll somebodys someoned someonell someones somethingd
		somethingll thats thered therere theres theyd theydve theyll theyre theyve twas wasnt wedve weve werent whatll
		whatre whats whatve whens whered wheres whereve whod wholl whos whove whyll whyre whys wont wouldve wouldnt
		wouldntve yall youd youdve youll youre youve`)
)

// VQAAccuracy is the accuracy of Antol et al. (2015): the mean, with each annotator left out in turn, of
// min(matches/3, 1). With fewer than four answers that could never reach 1, so any match scores 1.
func VQAAccuracy(reply string, answers []string) float64 {
	reply = normalizeAnswer(reply)
	matches := 0
	for _, answer := range answers {
		if normalizeAnswer(answer) == reply {
			matches++
		}
	}
	if len(answers) <= vqaFullAgreement || matches == 0 {
		return float64(min(matches, 1))
	}
	credit := matches*min(matches-1, vqaFullAgreement) + (len(answers)-matches)*min(matches, vqaFullAgreement)
	return float64(credit) / float64(vqaFullAgreement*len(answers))
}

func normalizeAnswer(answer string) string {
	answer = strings.Join(strings.Fields(strings.ToLower(answer)), " ")
	bare, hasGroupedNumber := answer, commaInNumber.MatchString(answer)
	for mark := range strings.SplitSeq(vqaPunctuation, "") {
		// Officially, a mark that touches a space anywhere vanishes everywhere; otherwise it parts words.
		replacement := " "
		if hasGroupedNumber || strings.Contains(answer, mark+" ") || strings.Contains(answer, " "+mark) {
			replacement = ""
		}
		bare = strings.ReplaceAll(bare, mark, replacement)
	}
	var words []string
	for word := range strings.FieldsSeq(stopBeforeNoDigit.ReplaceAllString(bare, "$1")) {
		if value, spelled := numberWords[word]; spelled && value <= 10 || word == "none" {
			word = strconv.Itoa(int(value))
		}
		if joined := strings.ReplaceAll(word, "'", ""); contractions[joined] {
			word = joined
		}
		if !articles[word] {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}
