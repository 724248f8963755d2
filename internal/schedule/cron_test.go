package schedule

import (
	"strings"
	"testing"
	"time"

	"fountain/client"
)

func TestWhenSchedulesRun(t *testing.T) {
	for _, c := range []struct{ name, cron, zone, from, want string }{
		{"as people write it", "  0  9 *   JANUARY,feb  Monday - FRI ", "UTC", "2027-01-01T09:00", "01-04T09:00 01-05T09:00"},
		{"7 is Sunday", "0 0 * * 7", "UTC", "2027-01-01T00:00", "01-03T00:00 01-10T00:00"},
		{"a range to Sunday", "0 0 * * sat-Sun", "UTC", "2027-01-01T00:00", "01-02T00:00 01-03T00:00 01-09T00:00"},
		{"a stepped range to 7", "0 0 * * 1-7/3", "UTC", "2027-01-01T00:00", "01-03T00:00 01-04T00:00 01-07T00:00"},
		{"a name", "@Daily", "Asia/Kolkata", "2027-01-01T00:00", "01-01T18:30 01-02T18:30"},
		{"leap day", "0 0 29 2 *", "UTC", "2027-03-01T00:00", "02-29T00:00 02-29T00:00"},
		{"the same hour across a change", "0 9 * * *", "America/New_York", "2027-03-13T00:00", "03-13T14:00 03-14T13:00"},
		{"a skipped time, west", "30 2 * * *", "America/New_York", "2027-03-13T00:00", "03-13T07:30 03-14T07:00 03-15T06:30"},
		{"two skipped times, east", "15,45 2 * * *", "Europe/Berlin", "2027-03-27T12:00", "03-28T01:00 03-29T00:15"},
		{"a repeated time, west", "30 1 * * *", "America/New_York", "2027-11-06T12:00", "11-07T05:30 11-08T06:30"},
		{"a repeated time, east", "30 2 * * *", "Europe/Berlin", "2027-10-30T12:00", "10-31T00:30 11-01T01:30"},
		{"every hour, through the repeated one", "0 * * * *", "Europe/Berlin", "2027-10-30T23:30", "10-31T00:00 10-31T01:00 10-31T02:00"},
		{"a skipped midnight", "@daily", "America/Santiago", "2027-09-04T12:00", "09-05T04:00 09-06T03:00"},
	} {
		times, problems := schedule{ScheduleSettings: client.ScheduleSettings{Cron: c.cron, Timezone: c.zone}}.times()
		if len(problems) > 0 {
			t.Fatalf("%s: %v", c.name, problems)
		}
		moment, _ := time.Parse("2006-01-02T15:04", c.from)
		var got []string
		for range strings.Fields(c.want) {
			moment = times.next(moment)
			got = append(got, moment.UTC().Format("01-02T15:04"))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", c.name, got, c.want)
		}
	}
}

func TestWhatIsNoSchedule(t *testing.T) {
	for _, cron := range []string{"", "* * * *", "* * * * * *", "0 0 30 2 *", "60 * * * *", "0 0 * * 8", "*/0 * * * *", "@reboot", "@every 1s", "@every", "TZ=UTC", "TZ=UTC 0 0 * *", ", * * * *"} {
		if _, err := parseCron(cron); err == nil {
			t.Errorf("%q was accepted", cron)
		}
	}
}
