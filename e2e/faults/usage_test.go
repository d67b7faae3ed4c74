package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
)

const mib = 1 << 20

// usage is what a gateway holds.
type usage struct {
	goroutines, descriptors, children int
	// heap is the bytes that survive a collection.
	heap int
}

func (u usage) String() string {
	return fmt.Sprintf("%d goroutines, %d descriptors, %d child processes, %.1f MiB of live heap", u.goroutines, u.descriptors, u.children, float64(u.heap)/mib)
}

// heapSlack allows for what is kept by design, such as sessions and the buffers of connections to Redis.
const heapSlack = 6 * mib

func (u usage) within(baseline usage) bool {
	return u.goroutines <= baseline.goroutines && u.descriptors <= baseline.descriptors &&
		u.children <= baseline.children && u.heap <= baseline.heap+heapSlack
}

// numberAfter returns the number that follows a label at the start of a line.
func numberAfter(t *testing.T, text, label string) int {
	t.Helper()
	_, rest, _ := strings.Cut(text, "\n"+label)
	line, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(line, "kB")), 64)
	check(t, err)
	return int(value)
}

func (p *process) metric(t *testing.T, name string) int {
	t.Helper()
	return numberAfter(t, string(kit.Get(t, p.metrics).JSON), name+" ")
}

// usage leaves out the heap, which takes longer to find.
func (p *process) usage(t *testing.T) usage {
	t.Helper()
	u := usage{goroutines: p.metric(t, "go_goroutines"), descriptors: p.metric(t, "process_open_fds")}
	lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", p.Process.Pid))
	check(t, err)
	for _, list := range lists {
		pids, _ := os.ReadFile(list) // the thread may have ended
		u.children += len(strings.Fields(string(pids)))
	}
	return u
}

// liveHeap sends large headers until the gateway has collected its garbage and emptied its pools.
func (p *process) liveHeap(t *testing.T) int {
	t.Helper()
	const collections = "go_gc_duration_seconds_count"
	litter, enough := strings.Repeat("x", 120<<10), p.metric(t, collections)+3
	kit.Eventually(t, "the gateway collects its garbage", func() bool {
		for range 32 {
			kit.Get(t, p.origin+"/healthz", "X-Litter", litter)
		}
		return p.metric(t, collections) >= enough
	})
	return p.metric(t, "go_memstats_next_gc_bytes") / 2 // at the default GOGC
}

func (p *process) peakResident(t *testing.T) int { return p.statusBytes(t, "VmHWM:") }

// residentFiles is the part of the resident size, mostly the binary, that a cgroup drops before it kills anything.
func (p *process) residentFiles(t *testing.T) int { return p.statusBytes(t, "RssFile:") }

func (p *process) statusBytes(t *testing.T, field string) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	check(t, err)
	return numberAfter(t, string(status), field) << 10
}

// settle measures until the usage is within the baseline, or until it is plain that it will not be.
func settle(baseline usage, measure func() usage) (u usage) {
	deadline := time.Now().Add(3 * time.Minute) // a session keeps its last streams for two
	for tick := time.Tick(250 * time.Millisecond); ; <-tick {
		if u = measure(); u.within(baseline) || time.Now().After(deadline) {
			return u
		}
	}
}
