// Runs Gateway API's conformance suite against the cluster that KUBECONFIG names.
// `cargo xtask conformance` builds and starts it; the suite's own flags apply.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/gateway-api/conformance"
	"sigs.k8s.io/gateway-api/conformance/tests"
	"sigs.k8s.io/gateway-api/conformance/utils/config"
	"sigs.k8s.io/gateway-api/conformance/utils/suite"
	"sigs.k8s.io/gateway-api/pkg/features"
)

var (
	core     = flag.Bool("core", false, "run only the core tests")
	only     = flag.String("only", "", "run only these tests, separated by commas")
	list     = flag.Bool("list", false, "print the names of the gateway tests, and run none")
	results  = flag.String("results", "results.tsv", "gets a line as each test ends: name, outcome, detail")
	patience = flag.Duration("patience", 0, "give up every wait after this long, if the suite's limit is longer")
)

var profiles = []suite.ConformanceProfile{
	suite.GatewayHTTPConformanceProfile,
	suite.GatewayGRPCConformanceProfile,
	suite.GatewayTLSConformanceProfile,
	suite.GatewayTCPConformanceProfile,
	suite.GatewayUDPConformanceProfile,
}

// A program, not a test file, so that one `go build` makes it and the backends.
func main() {
	testing.Init()
	flag.Parse()
	if *list {
		for _, test := range tests.ConformanceTests {
			if !isMesh(test) {
				fmt.Println(test.ShortName)
			}
		}
		return
	}
	testing.Main(regexp.MatchString, []testing.InternalTest{{Name: "Conformance", F: run}}, nil, nil)
}

func run(t *testing.T) {
	file, err := os.OpenFile(*results, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })

	// No feature is named here, so the suite takes those in the GatewayClass's status.
	options := conformance.DefaultOptions(t)
	for _, profile := range profiles {
		options.ConformanceProfiles = append(options.ConformanceProfiles, profile.Name)
	}
	for _, test := range tests.ConformanceTests {
		if exclusion(test) != "" {
			options.SkipTests = append(options.SkipTests, test.ShortName)
		}
	}
	if *patience > 0 {
		shorten(&options.TimeoutConfig, *patience)
	}
	options.Hook = func(t *testing.T, test suite.ConformanceTest, s *suite.ConformanceTestSuite) {
		if isMesh(test) {
			return
		}
		outcome, detail := judge(t, test, s)
		if _, err := fmt.Fprintf(file, "%s\t%s\t%s\n", test.ShortName, outcome, detail); err != nil {
			t.Error(err)
		}
	}
	conformance.RunConformanceWithOptions(t, options)
}

func judge(t *testing.T, test suite.ConformanceTest, s *suite.ConformanceTestSuite) (outcome, detail string) {
	switch {
	case t.Failed():
		return "failed", ""
	case !t.Skipped():
		return "passed", ""
	case exclusion(test) != "":
		return "skipped", exclusion(test)
	}
	for _, feature := range test.Features {
		if !s.SupportedFeatures.Has(feature) {
			return "skipped", fmt.Sprintf("the GatewayClass does not declare %s", feature)
		}
	}
	return "skipped", "the test skipped itself"
}

// exclusion says why the flags leave a test out, if they do.
func exclusion(test suite.ConformanceTest) string {
	if *only != "" && !slices.Contains(strings.Split(*only, ","), test.ShortName) {
		return "not asked for"
	}
	if *core && !isCore(test) {
		return "not a core test"
	}
	return ""
}

func isCore(test suite.ConformanceTest) bool {
	return slices.ContainsFunc(profiles, func(profile suite.ConformanceProfile) bool {
		return profile.CoreFeatures.HasAll(test.Features...)
	})
}

func isMesh(test suite.ConformanceTest) bool {
	return slices.Contains(test.Features, features.SupportMesh)
}

func shorten(c *config.TimeoutConfig, limit time.Duration) {
	for _, wait := range []*time.Duration{
		&c.GatewayMustHaveAddress, &c.GatewayMustHaveCondition, &c.GatewayStatusMustHaveListeners,
		&c.GatewayListenersMustHaveConditions, &c.ListenerSetMustHaveCondition,
		&c.ListenerSetListenersMustHaveConditions, &c.GWCMustBeAccepted, &c.HTTPRouteMustNotHaveParents,
		&c.HTTPRouteMustHaveCondition, &c.TLSRouteMustHaveCondition, &c.TCPRouteMustHaveCondition,
		&c.UDPRouteMustHaveCondition, &c.RouteMustHaveParents, &c.MaxTimeToConsistency,
		&c.LatestObservedGenerationSet, &c.DefaultTestTimeout,
	} {
		*wait = min(*wait, limit)
	}
	// This one also covers the start of the base manifests' thirty pods.
	c.NamespacesMustBeReady = min(c.NamespacesMustBeReady, 3*limit)
}
