package k8s

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/draingate/draingate/policy/cluster"
	"github.com/draingate/draingate/policy/prerequisite"
)

const (
	queryTimeout   = 5 * time.Second
	maxAnswerBytes = 16 << 20
)

// Prometheus is the one address that queries may go to.
type Prometheus struct{ api promv1.API }

// NewPrometheus sends nothing. It returns nil for no address. Its error never quotes the address, which may hold a password.
func NewPrometheus(address string) (*Prometheus, error) {
	if address == "" {
		return nil, nil
	}
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("must be a URL such as http://prometheus.monitoring:9090")
	}
	client, err := api.NewClient(api.Config{Address: address, RoundTripper: boundedAnswers{api.DefaultRoundTripper}})
	return &Prometheus{promv1.NewAPI(client)}, err
}

type boundedAnswers struct{ http.RoundTripper }

func (t boundedAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}

func (p *Prometheus) query(ctx context.Context, check cluster.Check) (cluster.Result, error) {
	if p == nil {
		return cluster.Result{Failure: cluster.NoPrometheus}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout+time.Second) // so that Prometheus gives up first, and says so
	defer cancel()
	value, warnings, _, err := p.api.Query(ctx, check.PromQL, time.Time{}, promv1.WithTimeout(queryTimeout))
	if err != nil {
		return cluster.Result{Failure: failureOfQuery(err)}, fmt.Errorf("asking Prometheus: %w", err)
	}
	var series []map[string]string
	add := func(metric model.Metric) {
		labels := map[string]string{}
		for name, value := range metric {
			labels[string(name)] = string(value)
		}
		series = append(series, labels)
	}
	switch value := value.(type) {
	case model.Vector:
		for _, sample := range value {
			add(sample.Metric)
		}
	case model.Matrix:
		for _, stream := range value {
			add(stream.Metric)
		}
	case nil:
		return cluster.Result{Failure: cluster.Unreachable}, errors.New("asking Prometheus: the answer holds no result")
	default:
		return cluster.Result{Failure: cluster.Invalid}, nil
	}
	if len(series) == 0 && len(warnings) > 0 { // the store that was left out may hold the series
		return cluster.Result{Failure: cluster.Unreachable}, fmt.Errorf("asking Prometheus: %.200s", warnings[0])
	}
	return prerequisite.OfSeries(check, series), nil
}

func failureOfQuery(err error) cluster.Failure {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return cluster.TooCostly
	}
	if refusal, ok := errors.AsType[*promv1.Error](err); ok {
		switch refusal.Type {
		case promv1.ErrBadData, promv1.ErrExec:
			return cluster.Invalid
		case promv1.ErrTimeout:
			return cluster.TooCostly
		}
	}
	return cluster.Unreachable
}
