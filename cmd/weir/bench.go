package main

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/bench"
	"github.com/weirproxy/weir/internal/node"
)

func init() {
	register(benchCommand)
	registerUnder("bench", benchRelayCommand)
}

func benchCommand(a *app) *cobra.Command {
	o := bench.Options{Settings: bench.Defaults(), Progress: a.stderr}
	var config string
	bytes := []int{o.Bytes}
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure what the gateway costs, on your own cluster",
		Long: `Send the same records to a cluster directly, through a plain TLS relay and through a gateway,
and compare throughput, CPU, memory, latency and stored bytes.

It starts a gateway of its own, and deletes the topics that it made. It runs the cluster at
full load for several minutes. With no cluster named it uses the embedded broker, which is
only for trying.`,
		Example: `  weir bench --upstream localhost:9092 --plot cpu.svg
  weir bench -c gateway/weir.yaml --parts throughput --arms sealed --records 1KiB
  weir bench --upstream localhost:9092 --parts storage --data orders.csv`,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config != "" {
				loaded, err := node.LoadConfig(config)
				if err != nil {
					return err
				}
				o.Upstream = loaded.Upstream
			}
			if cmd.Flags().Changed("upstream") && len(o.Upstream.Brokers) == 0 || cmd.Flags().Changed("config") && config == "" {
				return misusef("the cluster is not named\nhint: pass --upstream HOST:PORT or -c FILE, or neither for the embedded broker")
			}
			if len(bytes) != 1 {
				return misusef("--bytes is one size")
			}
			o.Bytes = bytes[0]
			if err := o.Check(); err != nil {
				return misuse{err}
			}
			if o.Executable, err = os.Executable(); err != nil {
				return err
			}
			results, err := bench.Run(cmd.Context(), o)
			if results == nil {
				return err
			}
			return errors.Join(a.printBench(results, o.Plot), err)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&o.Upstream.Brokers, "upstream", nil, "measure on the plaintext cluster at these `addresses`")
	flags.StringVarP(&config, "config", "c", "", "measure on the cluster that this config `file` names, with its TLS and login")
	flags.StringSliceVar(&o.Parts, "parts", o.Parts, "the `parts` to run")
	flags.StringSliceVar(&o.Arms, "arms", o.Arms, "the `arms` to compare")
	flags.Var(sizesFlag{&o.Records}, "records", "the `sizes` of records")
	flags.Var(sizesFlag{&o.Batches}, "batches", "the `sizes` of batches")
	flags.StringVar(&o.Compression, "compression", o.Compression, "the producers' `codec`: none, gzip, snappy, lz4 or zstd")
	flags.IntVar(&o.Repeats, "repeats", o.Repeats, "the `number` of times that each figure is measured")
	flags.DurationVar(&o.Time, "time", o.Time, "the longest `time` that a trial produces for")
	flags.Var(sizesFlag{&bytes}, "bytes", "the largest `size` that a trial produces")
	flags.StringArrayVar(&o.Peers, "peer", nil, "also measure another proxy, as `NAME=COMMAND`; repeatable")
	flags.StringArrayVar(&o.Data, "data", nil, "also measure the stored size of this CSV or JSON Lines `file`; repeatable")
	flags.StringVar(&o.Plot, "plot", "", "draw CPU per record in this SVG `file`")
	cmd.MarkFlagsMutuallyExclusive("upstream", "config")
	return cmd
}

// printBench draws the plot even if stdout has gone, and prints even if the plot cannot be written.
func (a *app) printBench(results *bench.Results, plot string) (err error) {
	if plot != "" {
		err = os.WriteFile(plot, results.Plot(), 0o644)
	}
	if a.json {
		return errors.Join(err, a.printJSON(results))
	}
	return errors.Join(err, results.WriteTables(a.stdout))
}

// A sizesFlag is sizes with commas between, such as 100,1KiB.
type sizesFlag struct{ sizes *[]int }

func (f sizesFlag) Type() string { return "sizes" }

func (f sizesFlag) String() string {
	var words []string
	for _, size := range *f.sizes {
		words = append(words, node.Size(size).String())
	}
	return strings.Join(words, ",")
}

func (f sizesFlag) Set(text string) error {
	*f.sizes = nil
	for word := range strings.SplitSeq(text, ",") {
		var size node.Size
		if err := size.UnmarshalText([]byte(strings.TrimSpace(word))); err != nil {
			return err
		}
		*f.sizes = append(*f.sizes, int(size))
	}
	return nil
}

// benchRelayCommand is how "weir bench" starts its relay. Nothing else should rely on it.
func benchRelayCommand(a *app) *cobra.Command {
	var path string
	var tuned bool
	cmd := &cobra.Command{
		Use:    "relay BROKER...",
		Hidden: true,
		Args:   cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, brokers []string) error {
			config, err := node.LoadConfig(path)
			if err != nil {
				return err
			}
			return bench.ServeRelay(cmd.Context(), config, brokers, tuned, func(ports map[string]string) error { return a.printJSON(ports) })
		},
	}
	cmd.Flags().StringVarP(&path, "config", "c", "", "the config `file`")
	cmd.Flags().BoolVar(&tuned, "tuned", false, "move many TLS records in each system call")
	return cmd
}
