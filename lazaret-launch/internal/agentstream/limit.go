package agentstream

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	limitWords = regexp.MustCompile(`(?i)(usage|rate)[ _]limit|hit your \w* ?limit|limit reached|exhausted|\b429\b|quota`)
	// billingWords are those of an empty account, which no waiting fills.
	billingWords = regexp.MustCompile(`(?i)insufficient_quota|credit balance|quota exceeded\. check your plan`)

	// As in "try again at Jan 5th, 2027 3:45 PM", "resets Jan 5, 3pm" and "resets 3:45pm (UTC)".
	atTime = regexp.MustCompile(
		`(?i)(?:again at|resets(?: at)?) (?:([a-z]{3}) (\d\d?)\w*,? (?:\d{4} |at )?)?(\d\d?)(?::(\d\d))? ?([ap])m`)
	// As in "will reset after 2h3m4s", "retry in 34.5s" and "reset in 1 hour 5 minutes".
	afterTime = regexp.MustCompile(`(?:resets?|retry|again) (?:after|in) ((?:[\d.]+ ?[a-z]+,? ?(?:and )?)+)`)
	timeUnit  = regexp.MustCompile(`([\d.]+) ?(ms|[dhms])`)
)

func isLimit(message string) bool {
	message = clip(message, maxStepLine*maxStepLines)
	return limitWords.MatchString(message) && !billingWords.MatchString(message)
}

// noteReset leaves the time unknown if the message gives none.
func (r *Reader) noteReset(message string) {
	message, now := clip(message, maxStepLine*maxStepLines), r.Now()
	if found := afterTime.FindStringSubmatch(strings.ToLower(message)); found != nil {
		r.report.Reset = now.Add(duration(found[1])).UTC()
	}
	if found := atTime.FindStringSubmatch(message); found != nil {
		r.report.Reset = nextTime(now, found[1], found[2], found[3], found[4], found[5]).UTC()
	}
}

func duration(text string) time.Duration {
	const day, most = 24 * time.Hour, 400
	units := map[string]time.Duration{"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour,
		"d": day}
	total := 0.0
	for _, part := range timeUnit.FindAllStringSubmatch(text, -1) {
		count, _ := strconv.ParseFloat(part[1], 64)
		total += count * float64(units[part[2]])
	}
	return time.Duration(min(total, float64(most*day)))
}

// nextTime returns the end of the next such minute, since the agents leave the seconds out.
func nextTime(now time.Time, month, day, hour, minute, half string) time.Time {
	const noon, justPast = 12, -10 * time.Minute
	h, _ := strconv.Atoi(hour)
	m, _ := strconv.Atoi(minute)
	h %= noon
	if strings.EqualFold(half, "p") {
		h += noon
	}
	date, years, days := now, 0, 1
	if named, err := time.Parse("Jan 2", month+" "+day); err == nil {
		date, years, days = named, 1, 0
	}
	at := time.Date(now.Year(), date.Month(), date.Day(), h, m+1, 0, 0, now.Location())
	if at.Sub(now) < justPast {
		return at.AddDate(years, 0, days)
	}
	return at
}

func fromUnix(seconds float64) time.Time {
	const most = 1 << 33 // a later time could not be stored
	return time.Unix(int64(min(max(seconds, 0), most)), 0).UTC()
}
