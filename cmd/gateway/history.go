package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpgateway/mcp-gateway/internal/clip"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/telemetry/history"
)

// historyCommand is a command that reads a span of a running gateway's history.
type historyCommand struct {
	*cobra.Command
	operator *operator
	// input has a pointer to the value of each flag that is part of the operation's input.
	input map[string]any
}

func newHistoryCommand(use, about string) historyCommand {
	cmd, o := operatorCommand(use, about, cobra.NoArgs)
	c := historyCommand{Command: cmd, operator: o, input: map[string]any{}}
	c.addInput("since", "", "the start: an RFC 3339 `time`, a day such as 2027-01-05, or an age such as 24h or 7d")
	c.addInput("until", "", "the end, as a `time` in the same forms; a day is included")
	return c
}

func (c historyCommand) addInput(name, byDefault, usage string) {
	c.input[name] = c.Flags().String(name, byDefault, usage)
}

func newAudit() *cobra.Command {
	c := newHistoryCommand("audit", "Search the history of audit lines, newest first")
	c.addInput("tenant", "", "only the lines of the tenant with this `name`")
	c.addInput("caller", "", "only the lines of the caller with this `name`, or of the person with this email")
	c.addInput("person", "", "only the lines with this `name` as their caller, email, key's owner or admin")
	c.addInput("group", "", "only the lines of callers in the group with this `name`")
	c.addInput("server", "", "only the lines about the server with this `name`")
	c.addInput("tool", "", "only the lines about this tool, as `server__name`")
	c.addInput("outcome", "", "only the lines with this `outcome`, such as ok, denied, failed or refused")
	c.addInput("would", "", "only the calls on which a rule that is not enforced would take this `action`")
	c.addInput("contains", "", "only the lines that have this `text`")
	c.addInput("cursor", "", "the `cursor` that the page before printed")
	c.input["limit"] = c.Flags().Int("limit", 50, "how many lines to print, up to 1000")
	c.input["calls"] = c.Flags().Bool("calls", false, "only the tool calls that usage counts")
	asCSV := c.addCSV("print all the lines that match, as CSV")
	c.MarkFlagsMutuallyExclusive("csv", "limit")
	c.RunE = func(cmd *cobra.Command, _ []string) error {
		if *asCSV {
			return c.exportAudit(cmd.Context())
		}
		return c.operator.run(cmd.Context(), "audit_recent", c.input, printAudit)
	}
	return c.Command
}

func (c historyCommand) addCSV(usage string) *bool {
	asCSV := c.Flags().Bool("csv", false, usage)
	c.input["csv"] = asCSV
	c.MarkFlagsMutuallyExclusive("csv", "json")
	return asCSV
}

// exportAudit prints every page, and then what they cover together.
func (c historyCommand) exportAudit(ctx context.Context) error {
	// An age would begin later with each page, and so lose the oldest lines.
	since, _, err := history.ParseSpan(c.Flag("since").Value.String(), "", time.Now())
	if err != nil {
		return err
	}
	if !since.IsZero() {
		c.input["since"] = since.Format(time.RFC3339Nano)
	}
	c.input["limit"] = history.MaxLimit
	var until *wire.Value
	var gaps []*wire.Value
	for {
		page, err := c.operator.post(ctx, "audit_recent", c.input)
		if err != nil {
			return err
		}
		if note := page.Get("note").Text(); note != "" {
			return errors.New(escaped(note))
		}
		if _, err := fmt.Print(page.Get("csv").Text()); err != nil {
			return err
		}
		until = cmp.Or(until, page.Get("until"))
		gaps = slices.AppendSeq(gaps, page.Get("gaps").All())
		cursor := page.Get("cursor").Text()
		if cursor == "" {
			printSpan(page.Set("until", until).Set("gaps", wire.Array(gaps...)))
			return nil
		}
		c.input["cursor"] = cursor
	}
}

func printAudit(page *wire.Value) {
	if note := page.Get("note").Text(); note != "" {
		fmt.Fprintln(os.Stderr, "note:", escaped(note))
		return
	}
	rows := [][]string{{"time", "tenant", "caller", "what", "outcome", "ms", "detail"}}
	for line := range page.Get("lines").All() {
		field := func(name string) string { return line.Get(name).Text() }
		outcome := field("outcome")
		if field("would") != "" {
			outcome += " (would " + field("would") + ")"
		}
		rows = append(rows, []string{
			toSecond(field("time")),
			field("tenant"),
			describeActor(field),
			describeRequest(field),
			outcome,
			line.Get("duration_ms").String(),
			cmp.Or(field("error"), field("detail")),
		})
	}
	printColumns(os.Stdout, rows)
	printSpan(page)
	if cursor := page.Get("cursor").Text(); cursor != "" {
		fmt.Fprintln(os.Stderr, "For older lines, add --cursor", escaped(cursor))
	}
}

// describeActor says who did what an audit line records. An admin's action also names whom it was done to.
func describeActor(field func(name string) string) string {
	caller := cmp.Or(field("email"), field("caller"))
	if field("action") != "" && field("approver") != "" && caller != "" {
		return field("approver") + " for " + caller
	}
	return cmp.Or(caller, field("approver"), field("address"))
}

// describeRequest says what an audit line is about. It names a tool as --tool does.
func describeRequest(field func(name string) string) string {
	name := field("name")
	isCall := field("method") == wire.CallTool
	if field("server") != "" && name != "" && (isCall || field("method") == "") {
		name = field("server") + "__" + cmp.Or(field("original_name"), name)
	}
	if isCall && field("action") == "" && name != "" {
		return name
	}
	return strings.TrimSpace(cmp.Or(field("action"), field("method")) + " " + name)
}

func newUsage() *cobra.Command {
	c := newHistoryCommand("usage", "Count tool calls, their failures and their time")
	c.addInput("by", "tenant", "`what` to count by: tenant, group, caller, server, tool, day, hour or minute")
	c.addInput("tenant", "", "only the calls of the tenant with this `name`")
	asCSV := c.addCSV("print the result as CSV")
	allowList := c.Flags().Bool("allow-list", false, "print the smallest allow list that covers what --tenant has used")
	c.addInput("key", "", "with --allow-list, only what the key or user with this `name` has used")
	c.MarkFlagsMutuallyExclusive("allow-list", "by")
	c.MarkFlagsMutuallyExclusive("allow-list", "csv")
	c.RunE = func(cmd *cobra.Command, _ []string) error {
		if *allowList {
			c.input["allow_list"], c.input["by"] = true, ""
			return c.operator.run(cmd.Context(), "usage", c.input, printAllowList)
		}
		var writeErr error
		err := c.operator.run(cmd.Context(), "usage", c.input, func(usage *wire.Value) {
			if *asCSV {
				_, writeErr = fmt.Print(usage.Get("csv").Text())
			} else {
				printColumns(os.Stdout, usageRows(usage))
			}
			printSpan(usage)
		})
		return cmp.Or(err, writeErr)
	}
	return c.Command
}

// usageRows returns a row of headings, and then the rows of the report.
func usageRows(usage *wire.Value) [][]string {
	by := usage.Get("by").Text()
	// The name of a group or a caller is unique only within its tenant.
	withTenant := by == "group" || by == "caller"
	headings := []string{by, "calls", "failures", "time_ms"}
	if withTenant {
		headings = append([]string{"tenant"}, headings...)
	}
	if by == "caller" {
		headings = append(headings, "email", "kind", "issuer")
	}
	rows := [][]string{headings}
	for row := range usage.Get("rows").All() {
		var cells []string
		if withTenant {
			cells = append(cells, row.Get("tenant").Text())
		}
		name := row.Get("name").Text()
		cells = append(cells, name, row.Get("calls").String(), row.Get("failures").String(), row.Get("time_ms").String())
		if by == "caller" {
			cells = append(cells, row.Get("email").Text(), row.Get("kind").Text(), row.Get("issuer").Text())
		}
		rows = append(rows, cells)
	}
	return rows
}

// escaped shows control and invisible characters as escapes, so that a name cannot steer the terminal or forge a row.
func escaped(text string) string { return wire.Visible(strings.ReplaceAll(text, "\n", `\n`)) }

// printColumns prints a table whose first row has the headings.
func printColumns(out io.Writer, rows [][]string) {
	// One long name would otherwise push every row's other columns off the screen.
	const maxCell = 100
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.ToUpper(strings.Join(rows[0], "\t")))
	for _, row := range rows[1:] {
		var cells []string
		for _, cell := range row {
			cells = append(cells, clip.Characters(cmp.Or(escaped(cell), "-"), maxCell))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // Nothing can be done about a closed terminal.
}

// printSpan says on standard error what time an answer covers, and where it may be incomplete.
func printSpan(answer *wire.Value) {
	fmt.Fprintf(os.Stderr, "This covers %s.\n", describeSpan(answer))
	for gap := range answer.Get("gaps").All() {
		fmt.Fprintf(os.Stderr, "gap from %s: %s\n", describeSpan(gap), escaped(gap.Get("detail").Text()))
	}
}

func describeSpan(span *wire.Value) string {
	return escaped(toSecond(span.Get("since").Text()) + " to " + toSecond(span.Get("until").Text()))
}

// toSecond drops the fraction from a time of RFC 3339.
func toSecond(text string) string {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return text
	}
	return t.Format(time.RFC3339)
}
