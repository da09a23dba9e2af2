package runtimemain

import (
	"context"
	"flag"
	"fmt"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

// The exit codes of grpc_health_probe.
const (
	probeServing = iota
	probeUsage
	probeNoConnection
	probeFailed
	probeUnhealthy
)

func probe(args []string) int {
	flags := flag.NewFlagSet("grpc_health_probe", flag.ContinueOnError)
	address := flags.String("addr", "", "the server's `host:port`")
	service := flags.String("service", "", "the `name` of the service to ask about")
	connecting := flags.Duration("connect-timeout", time.Second, "the time to connect in")
	asking := flags.Duration("rpc-timeout", time.Second, "the time to answer in")
	flags.Bool("v", false, "has no effect")
	if err := flags.Parse(args); err != nil {
		return probeUsage
	}
	connection, err := grpc.NewClient("passthrough:///"+*address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil || *address == "" {
		fmt.Fprintln(os.Stderr, "give the server as -addr=host:port")
		return probeUsage
	}
	defer connection.Close()
	ctx, cancel := context.WithTimeout(context.Background(), *connecting+*asking)
	defer cancel()
	answer, err := grpc_health_v1.NewHealthClient(connection).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: *service})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		if status.Code(err) == codes.Unavailable {
			return probeNoConnection
		}
		return probeFailed
	}
	fmt.Fprintln(os.Stderr, "status:", answer.Status)
	if answer.Status != grpc_health_v1.HealthCheckResponse_SERVING {
		return probeUnhealthy
	}
	return probeServing
}
