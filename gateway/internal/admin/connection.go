package admin

import (
	"context"
	"net/url"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/overlay"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/snapshot"
	"github.com/mcpgateway/mcp-gateway/internal/clip"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/telemetry"
)

const (
	// maxTestedTools is how many tools a connection test describes. It counts them all.
	maxTestedTools = 500
	// summaryLength is how many characters of a description stand beside a tool's name in a list.
	summaryLength = 200
)

type connectionReport struct {
	serverReport
	// Listed are its first tools.
	Listed []testedTool `json:"listed"`

	listed snapshot.Listed
}

type testedTool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	ReadOnly    bool   `json:"readOnly,omitzero"`
}

// testConnection connects to a server as a dry run would leave it. The dry run has passed the guardrails,
// so the test reaches nothing, and sends no secret, that the change itself would not.
func (a *Admin) testConnection(ctx context.Context, by string, change overlay.Result) (*connectionReport, error) {
	if change.Section != serversSection {
		return nil, wire.Errorf(wire.CodeInvalidParams, `"connect" is only for section %q`, serversSection)
	}
	probed, err := a.Snapshots.Probe(ctx, change.After.Config(), change.Name)
	if err != nil {
		return nil, wire.Errorf(wire.CodeInvalidParams, "%v: %v", change.Place, err)
	}
	status, server := probed.Status, probed.Source.Config
	address, _ := url.Parse(server.URL) // the configuration has checked it
	a.Telemetry.Audit(telemetry.Record{
		Action: "server.tested", Approver: by, Name: change.String(), Message: address.Host + ": " + status.State,
	})

	report := &connectionReport{listed: probed.Listed, serverReport: serverReport{
		Name: status.Name, State: status.State, Transport: status.Transport, Revision: status.Revision,
		Tools: status.Tools, Problems: status.Problems,
	}}
	if status.Err != nil {
		report.Error = status.Err.Error()
		return report, nil
	}
	if server.Pin == config.PinEnforce {
		report.listed.Doubt = "its pins may hide some of the tools that it lists"
	}
	tools := probed.Listed.Listing.Items[wire.Tools]
	for _, tool := range tools[:min(len(tools), maxTestedTools)] {
		description := probed.Source.Redactor.Text(wire.Raw(tool.Definition).Get("description").Text())
		report.Listed = append(report.Listed, testedTool{
			Name: probed.Source.Redactor.Text(tool.Key), Description: summary(description), ReadOnly: tool.ReadOnly,
		})
	}
	return report, nil
}

func summary(description string) string { return clip.Characters(description, summaryLength+1) }
