package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a host may have no zone files

	"github.com/robfig/cron/v3"
)

var (
	longName = regexp.MustCompile(`\b(sun|mon|tue|wed|thu|fri|sat|jan|feb|mar|apr|jun|jul|aug|sep|oct|nov|dec)(day|s|sday|nesday|rs|rsday|urday|uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)\b`)
	spaced   = regexp.MustCompile(`\s*([,/-])\s*`)
	toSunday = regexp.MustCompile(`^([1-7]|mon|tue|wed|thu|fri|sat)-(?:7|sun)(?:/(\d))?$`)
)

// times is when a schedule runs.
type times struct {
	spec *cron.SpecSchedule
	zone *time.Location
}

func parseCron(text string) (*cron.SpecSchedule, error) {
	fields := strings.Fields(spaced.ReplaceAllString(longName.ReplaceAllString(strings.ToLower(text), "$1"), "$1"))
	switch {
	case len(fields) == 5 && !strings.ContainsAny(text, "=@"):
		days := strings.Split(fields[4], ",")
		for i, day := range days {
			days[i] = withSundayAsZero(day)
		}
		fields[4] = strings.Join(days, ",")
	case len(fields) != 1 || !strings.HasPrefix(fields[0], "@"):
		return nil, errors.New("must have five fields (minute, hour, day, month, weekday), or be a name such as @daily")
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return nil, fmt.Errorf("is invalid: %.100s", err.Error())
	}
	spec := parsed.(*cron.SpecSchedule) // only @every gives another kind, and it has two fields
	if spec.Location = time.UTC; spec.Next(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("names a date that never comes")
	}
	return spec, nil
}

// withSundayAsZero rewrites a weekday or a range of them that counts Sunday as the week's last day.
func withSundayAsZero(days string) string {
	if days == "7" {
		return "0"
	}
	match := toSunday.FindStringSubmatch(days)
	if match == nil {
		return days
	}
	first, err := strconv.Atoi(match[1])
	if err != nil {
		first = strings.Index("sunmontuewedthufrisat", match[1]) / 3
	}
	step, _ := strconv.Atoi(match[2])
	var listed []string
	for day := first; day <= 7; day += max(1, step) {
		listed = append(listed, strconv.Itoa(day%7))
	}
	return strings.Join(listed, ",")
}

// next returns the first run after a moment. When the clocks change, a time that
// is skipped runs as they jump, and one that comes twice runs the first time.
// A schedule for every hour just goes on with the hours as they pass.
func (t times) next(after time.Time) time.Time {
	const everyHour = 1<<24 - 1
	if t.spec.Hour&everyHour == everyHour {
		local := *t.spec
		local.Location = t.zone
		return local.Next(after)
	}
	for wall := t.spec.Next(t.wallClock(after)); !wall.IsZero(); wall = t.spec.Next(wall) {
		if moment := t.firstMomentOf(wall); moment.After(after) {
			return moment
		}
	}
	return time.Time{}
}

// wallClock returns what the zone's clocks show at a moment, as if that were UTC.
func (t times) wallClock(moment time.Time) time.Time {
	_, offset := moment.In(t.zone).Zone()
	return moment.UTC().Add(time.Duration(offset) * time.Second)
}

// firstMomentOf returns when the zone's clocks first show wall, or pass it.
func (t times) firstMomentOf(wall time.Time) time.Time {
	dayBefore := wall.Add(-24 * time.Hour).In(t.zone)
	moment := wall.Add(dayBefore.Sub(t.wallClock(dayBefore)))
	if _, change := dayBefore.ZoneBounds(); !change.IsZero() && !moment.Before(change) {
		if moment = wall.Add(change.Sub(t.wallClock(change))); moment.Before(change) {
			return change
		}
	}
	return moment
}
