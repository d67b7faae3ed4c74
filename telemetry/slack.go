package telemetry

import (
	"cmp"
	"strings"

	"github.com/mcpgateway/mcp-gateway/internal/clip"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// maxSlackText keeps a block, even if every character is escaped, under Slack's limit of 3,000.
const maxSlackText = 590

// slackEscaper covers the characters with which Slack starts a link or a mention.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slackMessage returns an event as a message for an incoming webhook of Slack's kind.
//
// What a caller can choose goes only into plain_text blocks, which have no formatting. The top-level text is read as
// markup, by Slack and by the services that know no blocks, so it has only the gateway's own words and its link.
func slackMessage(e *Event) *wire.Value {
	data := wire.Raw(e.Data)
	field := func(name string) string { return data.Get(name).Text() }
	title, lines := "MCP Gateway: "+e.Type, []string{data.String()}
	if e.Type == EventApprovalRequested || e.Type == EventApprovalDecided {
		title = "A call waits for approval: " + field("id")
		lines = []string{
			field("message"),
			"Caller: " + cmp.Or(field("email"), field("caller")) + ", in " + cmp.Or(field("tenant"), "no tenant"),
			"Call: " + field("server") + "__" + field("name"),
		}
		for seen := range data.Get("seen").All() {
			from := seen.Get("server").Text() + "__" + seen.Get("name").Text()
			lines = append(lines, "Seen: "+seen.Get("label").Text()+", from "+from)
		}
	}
	if e.Type == EventApprovalDecided {
		title = "Request " + field("id") + " is " + field("state")
		lines = append(lines, "By: "+field("approver"), field("reason"))
	}
	if link := field("url"); link != "" && e.Type == EventApprovalRequested {
		title += " <" + slackEscaper.Replace(link) + "|Review it>"
	}

	blocks := []*wire.Value{slackSection(map[string]any{"type": "mrkdwn", "text": title})}
	for _, line := range lines {
		if line != "" {
			// A line break would let one value pass for the next line.
			text := wire.Visible(strings.ReplaceAll(line, "\n", `\n`))
			text = clip.Marked(text, maxSlackText, clip.Ellipsis)
			blocks = append(blocks, slackSection(map[string]any{
				"type": "plain_text", "text": slackEscaper.Replace(text), "emoji": false,
			}))
		}
	}
	return wire.Marshal(map[string]any{"text": title, "unfurl_links": false}).Set("blocks", wire.Array(blocks...))
}

func slackSection(text map[string]any) *wire.Value {
	return wire.Marshal(map[string]any{"type": "section", "text": text})
}
