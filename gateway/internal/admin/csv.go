package admin

import (
	"encoding/csv"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/telemetry/history"
)

// auditColumns are the fields of an audit line that a table has. The gateway itself writes the first two.
var auditColumns = []string{
	"time", "duration_ms", "tenant", "caller", "email", "full_name", "owner", "client", "address", "agent",
	"action", "method", "server", "name", "original_name", "outcome", "rule", "would", "approval", "approver",
	"error", "detail", "as", "arguments",
}

func auditCSV(lines [][]byte, withHeadings bool) string {
	var rows [][]string
	if withHeadings {
		rows = append(rows, auditColumns)
	}
	for _, text := range lines {
		line := wire.Raw(text)
		row := []string{line.Get("time").Text(), line.Get("duration_ms").String()}
		for _, column := range auditColumns[len(row):] {
			value := line.Get(column)
			cell := value.Text()
			if cell == "" && value != nil {
				cell = value.String()
			}
			row = append(row, spreadsheetText(cell))
		}
		rows = append(rows, row)
	}
	return encodeCSV(rows)
}

func usageCSV(by history.Dimension, report []usageRow) string {
	// The name of a group or a caller is unique only within its tenant.
	withTenant := by == history.ByGroup || by == history.ByCaller
	isTime := slices.Contains([]history.Dimension{history.ByDay, history.ByHour, history.ByMinute}, by)
	var rows [][]string
	add := func(tenant string, ofCaller [3]string, cells ...string) {
		if withTenant {
			cells = slices.Insert(cells, 0, spreadsheetText(tenant))
		}
		if by == history.ByCaller {
			for _, cell := range ofCaller {
				cells = append(cells, spreadsheetText(cell))
			}
		}
		rows = append(rows, cells)
	}
	add("tenant", [3]string{"email", "kind", "issuer"}, string(by), "calls", "failures", "time_ms")
	for _, row := range report {
		name := row.Name
		if !isTime {
			name = spreadsheetText(name)
		}
		add(row.Tenant, [3]string{row.Email, row.Kind, row.Issuer}, name,
			strconv.FormatInt(row.Calls, 10), strconv.FormatInt(row.Failures, 10), strconv.FormatFloat(row.TimeMs, 'f', -1, 64))
	}
	return encodeCSV(rows)
}

func encodeCSV(rows [][]string) string {
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll(rows) // A Builder takes every write.
	return text.String()
}

var (
	// notPlainText matches the start of a name that a spreadsheet could take for a formula or a number.
	notPlainText = regexp.MustCompile(`^[^\pL_]`)
	// formulaAfterSemicolon matches where a formula would begin in a spreadsheet that splits cells at semicolons.
	formulaAfterSemicolon = regexp.MustCompile(`;([ "]*[=+\-@])`)
)

// spreadsheetText puts an apostrophe before what a spreadsheet would not keep as text,
// and shows control and invisible characters as escapes.
func spreadsheetText(name string) string {
	name = wire.Visible(strings.ReplaceAll(name, "\n", `\n`))
	if strings.Contains(name, ";") {
		name = formulaAfterSemicolon.ReplaceAllString(name, ";'$1")
	}
	if notPlainText.MatchString(name) {
		return "'" + name
	}
	return name
}
