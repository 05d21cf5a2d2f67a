// Bench measures clew beside stock YARN, on this machine and in one run. It prints a table for each measure,
// and ends with one line of JSON.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
)

type benchmark func(ctx context.Context, quick bool) ([]measure, error)

func single(take func(context.Context, bool) (measure, error)) benchmark {
	return func(ctx context.Context, quick bool) ([]measure, error) {
		m, err := take(ctx, quick)
		return []measure{m}, err
	}
}

var benchmarks = map[string]benchmark{
	"submit": single(submitToFinish), "list": single(listApplications), "containers": single(shortContainers), "memory": single(nodeMemory),
	"shuffle": single(shuffleThroughput), "restart": single(restartTime), "logs": readLogs, "reads": readLargeCluster, "timeline": timelineSpeed,
	"allocate": allocations, "idle": idleCost, "admit": submissions, "start": startTime,
	"jobs": realJobs, "scaling": schedulerScaling, "overload": overload, "soak": soak,
}

// quickNames are the ResourceManager's and the NodeManager's main measures, which together take under five minutes.
var quickNames = []string{"admit", "allocate", "idle", "memory", "start", "submit"}

// generatorGC leaves more of the machine to the daemon that is measured, whichever it is.
const generatorGC = 400

func main() {
	log.SetFlags(0)
	if os.Getenv(echoVariable) != "" {
		log.Fatal(serveEcho())
	}
	debug.SetGCPercent(generatorGC)
	quick := flag.Bool("quick", false, "take fewer samples, and without names only the main measures")
	picture := flag.String("chart", "bin/bench.svg", "where to draw the leads")
	flag.Parse()
	names := slices.Sorted(maps.Keys(benchmarks))
	for _, name := range flag.Args() {
		if benchmarks[name] == nil {
			log.Fatalf("there is no benchmark %q; want none, or some of %s", name, strings.Join(names, ", "))
		}
	}
	switch {
	case flag.NArg() > 0:
		names = flag.Args()
	case *quick:
		names = quickNames
	default:
		names = slices.DeleteFunc(names, func(name string) bool { return name == "soak" }) // it alone takes 20 minutes
	}
	if err := run(names, *quick, *picture); err != nil {
		log.Fatal(err)
	}
}

func run(names []string, quick bool, picture string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := uncacheBinary(); err != nil {
		return err
	}
	summary := struct {
		Measures []measure `json:"measures"`
	}{[]measure{}}
	for _, name := range names {
		measures, err := benchmarks[name](ctx, quick)
		if err != nil {
			return err
		}
		summary.Measures = append(summary.Measures, measures...)
	}
	if err := errors.Join(printMeasures(summary.Measures), os.MkdirAll(filepath.Dir(picture), 0o755), os.WriteFile(picture, chart(summary.Measures), 0o644)); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(summary)
}
