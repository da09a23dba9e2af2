package controller

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

func PutStatus(ctx context.Context, c client.Client, o client.Object, status any) error {
	return writer{c}.putStatus(ctx, o, status)
}
