// Package plugins finds plugins, runs them as child processes, and checks what they return.
package plugins

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"blvq/internal/temporary"
	"blvq/plugins/sdk/protocol"
)

const (
	timeoutVariable = "BLVQ_PLUGIN_TIMEOUT"
	defaultTimeout  = "1m"
)

// A Plugin is a running program. It is an sdk.Converter, a quantizers.Quantizer and an sdk.Metric, as far as its
// Description says so.
type Plugin struct {
	Program
	Description
	SHA256 string `json:"sha256"`

	timeout time.Duration // for each call
	process *process
	client  *plugin.Client
	rpc     protocol.PluginClient
}

// Start checks the program's pins, and runs it until it is closed or ctx ends.
func (program Program) Start(ctx context.Context) (_ *Plugin, err error) {
	p := &Plugin{Program: program}
	timeout := cmp.Or(os.Getenv(timeoutVariable), defaultTimeout)
	if p.timeout, err = time.ParseDuration(timeout); err != nil || p.timeout <= 0 {
		return nil, fmt.Errorf("%s is %q, not a duration such as 90s or 5m", timeoutVariable, timeout)
	}
	if p.SHA256, err = program.checkPins(); err != nil {
		return nil, p.blame(err)
	}
	p.process = newProcess(ctx, program.Path)
	if err := p.connect(); err != nil {
		err = fmt.Errorf("it did not start as a blvq plugin of protocol %d: %w", protocol.Version, p.process.whyLost(err))
		return nil, errors.Join(p.blame(err), p.Close())
	}
	described, err := call(ctx, p, p.rpc.Describe, &protocol.Empty{})
	if err == nil {
		p.Description, err = readDescription(described)
	}
	if err != nil {
		return nil, errors.Join(p.blame(err), p.Close())
	}
	return p, nil
}

func (p *Plugin) connect() error {
	defer p.watch().Stop()
	socketDir, remove, err := temporary.Dir()
	if err != nil {
		return err
	}
	// The connection outlives the socket's name.
	defer func() { _ = remove() }()
	p.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: protocol.Handshake, Plugins: protocol.Services(nil), AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		Logger: hclog.NewNullLogger(), SyncStdout: &p.process.log, SyncStderr: &p.process.log, StartTimeout: p.timeout + grace,
		// Windows connects over TCP, which any local user can reach. Elsewhere the socket's permissions suffice.
		AutoMTLS:         runtime.GOOS == "windows",
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: socketDir},
		RunnerFunc: func(_ hclog.Logger, template *exec.Cmd, _ string) (runner.Runner, error) {
			// The folder that go-plugin makes inside this one could make the path too long for a socket.
			p.process.command.Env = slices.Concat(template.Env, []string{plugin.EnvUnixSocketDir + "=" + socketDir})
			return p.process, nil
		},
	})
	connection, err := p.client.Client()
	if err != nil {
		return errors.New(strings.SplitN(err.Error(), "\n", 2)[0])
	}
	service, err := connection.Dispense(protocol.ServiceName)
	p.rpc, _ = service.(protocol.PluginClient)
	return err
}

// watch kills the plugin unless the timer is stopped in time.
func (p *Plugin) watch() *time.Timer {
	return time.AfterFunc(p.timeout, func() {
		p.process.kill(fmt.Errorf("it was stopped after %s without an answer; %s sets that limit", p.timeout, timeoutVariable))
	})
}

// call makes one request. If that hangs or ctx ends, it kills the plugin, which may be deaf to anything less.
func call[Request, Reply, Option any](ctx context.Context, p *Plugin, method func(context.Context, Request, ...Option) (Reply, error), request Request) (Reply, error) {
	defer p.watch().Stop()
	defer context.AfterFunc(ctx, func() { p.process.kill(context.Cause(ctx)) })()
	reply, err := method(p.process.alive, request)
	switch s := status.Convert(err); {
	case err == nil:
	case s.Code() == codes.Unavailable || p.process.alive.Err() != nil:
		err = p.process.whyLost(errors.New("it dropped its connection"))
	default:
		err = errors.New(s.Message())
	}
	return reply, err
}

// blame names the plugin in an error, if there is one.
func (p *Plugin) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("plugin %s: %w", p.Name, err)
}

// Close asks the program to end, kills it if it does not, and waits until it is gone.
func (p *Plugin) Close() error {
	closed := errors.New("it has been closed")
	defer p.process.kill(closed)
	defer time.AfterFunc(grace, func() { p.process.kill(closed) }).Stop()
	p.client.Kill()
	return nil
}

// Pin returns the reference that runs exactly this plugin.
func (p *Plugin) Pin() string { return p.Name + pinMark + p.SHA256 }
