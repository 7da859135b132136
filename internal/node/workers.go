package node

import (
	"cmp"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weirproxy/weir/engine"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/smallfile"
)

// The files that InitWorker writes.
const (
	WorkerFile        = "worker.pem"
	WorkerGatewayFile = "gateway.pem"
)

// Workers are the machines to which queries may offload, by name.
type Workers map[string]*Worker

// A Worker has an address, a command or both. What is left zero gets its default.
type Worker struct {
	Site        string        `yaml:"site"`
	Address     string        `yaml:"address"`
	Command     []string      `yaml:"command"`
	Dir         string        `yaml:"dir"`
	Credentials string        `yaml:"credentials"`
	Cores       int           `yaml:"cores"`
	Timeout     time.Duration `yaml:"timeout"`
}

func (w Worker) withDefaults(name string) Worker {
	w.Site, w.Cores, w.Timeout = cmp.Or(w.Site, name), cmp.Or(w.Cores, 1), cmp.Or(w.Timeout, 2*time.Minute)
	return w
}

func (all Workers) check(p *problems) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		w, at := cmp.Or(all[name], &Worker{}).withDefaults(name), "workers."+name+"."
		switch {
		case catalog.CheckSite(name) != nil:
			p.add("workers", fmt.Sprintf("has the name %.80q", name), "use up to 63 small letters, digits and hyphens")
		case catalog.CheckSite(w.Site) != nil || w.Site == catalog.LocalSite:
			p.add(at+"site", fmt.Sprintf("cannot be %.80q", w.Site), `name the place where it runs, in small letters, digits and hyphens; every stream may go to "local"`)
		}
		if w.Address != "" {
			p.address(at+"address", w.Address, splitDialable)
		} else if len(w.Command) == 0 {
			p.add(at+"address", "and command are both empty", "say where the worker listens, or how to start it")
		}
		if w.Credentials == "" {
			p.add(at+"credentials", "is empty", `name the `+WorkerGatewayFile+` that "weir worker init" wrote`)
		}
		atLeast(p, at+"cores", w.Cores, 1)
		atLeast(p, at+"timeout", w.Timeout, 100*time.Millisecond)
	}
}

func (all Workers) paths() (paths []*string) {
	for _, w := range all {
		w.Dir = cmp.Or(w.Dir, ".")
		paths = append(paths, &w.Dir, &w.Credentials)
	}
	return paths
}

func (all Workers) open() (map[string]*engine.Worker, error) {
	opened := map[string]*engine.Worker{}
	for name, configured := range all {
		w := configured.withDefaults(name)
		credentials, err := ReadWorkerCredentials(w.Credentials)
		if err != nil {
			return nil, fmt.Errorf("workers.%s.credentials: %w", name, err)
		}
		opened[name] = &engine.Worker{
			Name: name, Site: w.Site, Address: w.Address, Command: w.Command, Dir: w.Dir, Credentials: credentials, Cores: w.Cores, Timeout: w.Timeout,
		}
	}
	return opened, nil
}

// ReadWorkerCredentials reads either end's.
func ReadWorkerCredentials(path string) (*engine.WorkerCredentials, error) {
	pem, err := readSmallFile(path)
	if err != nil {
		return nil, smallfile.Unreadable(path, err)
	}
	credentials, err := engine.ParseWorkerCredentials(pem)
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", path, err)
	}
	return credentials, nil
}

// InitWorker writes credentials for a worker and for its gateways. Each end trusts only the other's
// certificate, which is no authority, so the worker's key is good for nothing else.
func InitWorker(dir string, now time.Time) error {
	end := func(name string, usage x509.ExtKeyUsage) (*keyPair, error) {
		return issue(&x509.Certificate{
			Subject: pkix.Name{CommonName: name + " " + rand.Text()[:8]}, DNSNames: []string{name},
			NotBefore: now.Add(-backdating), NotAfter: now.Add(serverLifetime),
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{usage}, BasicConstraintsValid: true,
		}, nil)
	}
	worker, workerErr := end(engine.WorkerName, x509.ExtKeyUsageServerAuth)
	gateway, gatewayErr := end("weir-gateway", x509.ExtKeyUsageClientAuth)
	if err := errors.Join(workerErr, gatewayErr, os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	for _, name := range []string{WorkerFile, WorkerGatewayFile} {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return fmt.Errorf("%s has a %s already\nhint: choose another folder", dir, name)
		}
	}
	write := func(name string, own, trusted *keyPair) error {
		key, err := own.keyPEM()
		if err != nil {
			return err
		}
		return smallfile.Create(filepath.Join(dir, name), slices.Concat(key, own.certificatePEM(), trusted.certificatePEM()), privateFile)
	}
	return errors.Join(write(WorkerFile, worker, gateway), write(WorkerGatewayFile, gateway, worker))
}
