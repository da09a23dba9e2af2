package report

// The names of the stages.
const (
	StageProject      = "project"
	StageBuild        = "build"
	StageSandbox      = "sandbox"
	StageCluster      = "cluster"
	StageInstall      = "install"
	StageSamples      = "samples"
	StageUpgrade      = "upgrade"
	StageUninstall    = "uninstall"
	StageFreshInstall = "fresh-install"
	StageInstallMode  = "install-mode"
	StageSameChart    = "same-chart"
	StageValues       = "values"
	StageReinstall    = "reinstall"
	StageReuseValues  = "reuse-values"
	StageRollback     = "rollback"
	StageSuite        = "suite"
	StageDeep         = "deep"
	StageCleanup      = "cleanup"
)
