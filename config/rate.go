package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

var ratePeriods = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}

var rateSchema = orVariable(schema{"type": "string", "pattern": `^[1-9][0-9]* */ *[smhd]$`})

var rateKind = kind[Rate]{rateSchema, func(v value) (Rate, bool) {
	return quoted(rateSchema, func(text string) (Rate, error) { return parseRate(text, v.r.inGo) }).read(v)
}}

// String formats the rate as the file does, such as "600/m". The zero Rate is "unlimited".
func (r Rate) String() string {
	if r == (Rate{}) {
		return "unlimited"
	}
	for unit, period := range ratePeriods {
		if period == r.Period {
			return fmt.Sprintf("%d/%s", r.Count, unit)
		}
	}
	return fmt.Sprintf("%d/%s", r.Count, r.Period)
}

// ParseRate reads a rate as the file has it, such as "600/m".
func ParseRate(text string) (Rate, error) { return parseRate(text, false) }

// parseRate takes any duration as the period if anyPeriod is set, since a Rate in Go is not limited to four units.
func parseRate(text string, anyPeriod bool) (Rate, error) {
	number, unit, _ := strings.Cut(text, "/")
	count, err := strconv.ParseInt(strings.TrimSpace(number), 10, 32)
	period := ratePeriods[strings.TrimSpace(unit)]
	if period == 0 && anyPeriod {
		period, _ = time.ParseDuration(unit)
	}
	if err != nil || count < 1 || period <= 0 {
		return Rate{}, errors.New("use N/s, N/m, N/h or N/d with N above zero, such as 600/m")
	}
	return Rate{Count: int(count), Period: period}, nil
}
