package k8s

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/draingate/draingate/policy/cluster"
)

// Failures that no change of rights or of the network mends.
const (
	Unauthorized cluster.Failure = "credentials refused"
	OtherVersion cluster.Failure = "served only in another API version"
	Malformed    cluster.Failure = "not understood"
	Incomplete   cluster.Failure = "collected only in part"
)

var failures = []cluster.Failure{
	cluster.Forbidden, cluster.Unreachable, cluster.NotSynced, cluster.Stale, Unauthorized, OtherVersion, Malformed, Incomplete,
}

var (
	errNotInstalled = errors.New("not installed")
	errOtherVersion = errors.New(string(OtherVersion))
)

// failureOf is what a snapshot may say of an error. A kind that is not installed has been read: it is empty.
func failureOf(err error) cluster.Failure {
	switch {
	case err == nil, errors.Is(err, errNotInstalled):
		return ""
	case errors.Is(err, errOtherVersion):
		return OtherVersion
	case errors.Is(err, errMalformed):
		return Malformed
	case apierrors.IsForbidden(err):
		return cluster.Forbidden
	case apierrors.IsUnauthorized(err):
		return Unauthorized
	}
	return cluster.Unreachable
}
