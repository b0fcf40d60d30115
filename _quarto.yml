project:
  type: website
  output-dir: _docs

format:
  html:
    theme:
      light: cosmo
      dark: [cosmo, dark.scss]
    respect-user-color-scheme: true
    highlight-style: a11y
    lightbox: true
    code-summary: How this is drawn
    css: site.css
    toc: true
    code-overflow: wrap
    html-math-method: mathml
    tbl-colwidths: false
    grid:
      body-width: 960px
      margin-width: 200px
    # Quarto's search has no setting for rank. This sorts its hits by their section of the sidebar,
    # and keeps its own order within each rank. tests/check_site.py checks the result in a browser.
    include-after-body:
      text: |
        <script>
        if (window.Fuse) {
          const ranks = { "The book": 1, Results: 1, Internals: 2 };
          const rank = (hit) => ranks[hit.item.crumbs?.[0]] ?? 0;
          const search = Fuse.prototype.search;
          Fuse.prototype.search = function (query, { limit } = {}) {
            return search.call(this, query).sort((a, b) => rank(a) - rank(b)).slice(0, limit);
          };
        }
        </script>

website:
  title: socattack
  search: true
  page-navigation: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - text: Start
        href: index.ipynb
      - section: Guides
        contents:
          - guides/audit.ipynb
          - guides/harden.ipynb
          - guides/languages.ipynb
          - guides/served.ipynb
          - guides/prompted.ipynb
          - guides/guard.ipynb
          - guides/entities.ipynb
          - guides/gate.ipynb
          - guides/cluster.ipynb
          - guides/extend.ipynb
          - guides/textattack.ipynb
          - guides/reproduce.ipynb
          - guides/study.ipynb
      - section: The book
        contents:
          - tour.ipynb
          - text.ipynb
          - transforms/paper.ipynb
          - section: People's spellings
            contents:
              - spelling/rewrites.ipynb
              - spelling/model.ipynb
              - transforms/everyday.ipynb
              - transforms/evasive.ipynb
              - transforms/spans.ipynb
              - transforms/tricks.ipynb
              - transforms/characters.ipynb
          - section: The search
            contents:
              - constraints.ipynb
              - search/core.ipynb
              - search/wir.ipynb
              - search/climb.ipynb
              - search/bandit.ipynb
              - search/frugal.ipynb
              - search/fewest.ipynb
              - attacks/social.ipynb
              - attacks/ensemble.ipynb
              - attacks/standard.ipynb
          - section: The engine
            contents:
              - engine/driver.ipynb
              - engine/attempt.ipynb
          - section: The defenses
            contents:
              - defenses/channel.ipynb
              - defenses/normalizer.ipynb
              - training/hardening.ipynb
              - defenses/defended.ipynb
          - runs/measures.ipynb
      - section: Results
        contents:
          - paper.ipynb
          - results.ipynb
      - section: Reference
        contents:
          - reference/api.ipynb
          - reference/cli.ipynb
          - reference/format.ipynb
          - reference/languages.ipynb
          - reference/limits.ipynb
          - reference/upgrading.ipynb
      - section: Internals
        contents:
          - section: Rows in
            contents:
              - data/source.ipynb
              - data/files.ipynb
              - data/header.ipynb
              - data/sheets.ipynb
              - data/columns.ipynb
              - data/labels.ipynb
              - data/named.ipynb
              - data/survey.ipynb
              - records.ipynb
          - section: English spelling
            contents:
              - spelling/letters.ipynb
              - spelling/lexicon.ipynb
              - spelling/sounds.ipynb
              - spelling/readable.ipynb
          - section: Other languages
            contents:
              - spelling/language.ipynb
              - spelling/detection.ipynb
              - transforms/habits.ipynb
              - defenses/candidates.ipynb
              - defenses/multilingual.ipynb
          - section: Transformations
            contents:
              - transforms/kinds.ipynb
              - transforms/catalog.ipynb
          - section: Attacks
            contents:
              - attacks/recipe.ipynb
              - attacks/catalog.ipynb
              - attacks/respelling.ipynb
              - attacks/charmer.ipynb
              - attacks/baselines.ipynb
              - attacks/importing.ipynb
              - attacks/bridge.ipynb
          - section: Victims
            contents:
              - victims/base.ipynb
              - victims/function.ipynb
              - victims/sklearn.ipynb
              - victims/huggingface.ipynb
              - victims/tokens.ipynb
              - victims/shortcuts.ipynb
              - victims/pipelines.ipynb
              - victims/zeroshot.ipynb
              - victims/pretrained.ipynb
              - victims/peft.ipynb
              - victims/prompts.ipynb
              - victims/chat.ipynb
              - victims/trees.ipynb
              - victims/language.ipynb
              - victims/replies.ipynb
              - victims/connection.ipynb
              - victims/endpoint.ipynb
              - victims/templates.ipynb
              - victims/http.ipynb
              - victims/detectors.ipynb
              - victims/coverage.ipynb
              - victims/networks.ipynb
              - victims/words.ipynb
              - victims/load.ipynb
              - victims/devices.ipynb
              - victims/quantize.ipynb
              - victims/fast.ipynb
          - section: The engine
            contents:
              - engine/outputs.ipynb
              - engine/decision.ipynb
              - engine/goal.ipynb
              - engine/boundary.ipynb
              - engine/faults.ipynb
              - engine/threads.ipynb
              - engine/ledger.ipynb
              - engine/padding.ipynb
              - engine/cluster.ipynb
          - section: An audit
            contents:
              - config.ipynb
              - api/parts.ipynb
              - api/calibrate.ipynb
              - api/precision.ipynb
              - api/safeguards.ipynb
              - api/filters.ipynb
              - api/plan.ipynb
              - api/resume.ipynb
              - api/audit.ipynb
              - api/entities.ipynb
              - api/single.ipynb
              - api/results.ipynb
              - api/comparison.ipynb
              - api/explore.ipynb
          - section: Runs
            contents:
              - runs/store.ipynb
              - runs/gates.ipynb
              - runs/thresholds.ipynb
              - runs/compare.ipynb
              - runs/ranking.ipynb
          - section: Reports
            contents:
              - report/findings.ipynb
              - report/estimates.ipynb
              - report/table.ipynb
              - report/charts.ipynb
              - report/wording.ipynb
              - report/scope.ipynb
              - report/summaries.ipynb
              - report/highlight.ipynb
              - report/figures.ipynb
              - report/page.ipynb
              - report/terminal.ipynb
              - report/export.ipynb
          - section: The normalizer
            contents:
              - defenses/invisible.ipynb
              - defenses/folding.ipynb
              - defenses/markup.ipynb
              - defenses/tokens.ipynb
              - defenses/jargon.ipynb
              - defenses/evidence.ipynb
              - defenses/choices.ipynb
              - defenses/context.ipynb
              - defenses/restore.ipynb
              - defenses/lookup.ipynb
              - defenses/rewriter.ipynb
              - defenses/answers.ipynb
          - section: The backstop
            contents:
              - defenses/backstop.ipynb
              - defenses/triggers.ipynb
              - defenses/matching.ipynb
              - defenses/weighing.ipynb
          - section: Training
            contents:
              - training/learners.ipynb
              - training/checkpoints.ipynb
              - training/loop.ipynb
              - training/pipelines.ipynb
          - section: Hardening
            contents:
              - api/holdout.ipynb
              - api/levers.ipynb
              - defenses/sieve.ipynb
              - api/choosing.ipynb
              - api/retraining.ipynb
              - defenses/hardened.ipynb
              - defenses/folder.ipynb
              - api/repeat.ipynb
              - api/harden.ipynb
              - report/change.ipynb
              - report/gain.ipynb
              - report/levers.ipynb
          - section: Research
            contents:
              - research/flags.ipynb
              - research/commands.ipynb
              - research/ablations.ipynb
              - research/readings.ipynb
              - research/assembly.ipynb
              - research/classic.ipynb
              - research/genetic.ipynb
              - research/noise.ipynb
              - research/zeroe.ipynb
              - research/lite.ipynb
              - research/estimates.ipynb
              - research/charts.ipynb
              - research/stopping.ipynb
              - research/sketches.ipynb
              - research/example.ipynb
          - section: Training the paper's models
            contents:
              - research/training/examples.ipynb
              - research/training/models.ipynb
              - research/training/train.ipynb
              - research/training/rewriter.ipynb
              - research/training/spelling.ipynb
              - research/training/commands.ipynb
          - section: The lab
            contents:
              - research/lab/cells.ipynb
              - research/lab/provenance.ipynb
              - research/lab/victims.ipynb
              - research/lab/runner.ipynb
              - research/lab/tasks.ipynb
              - research/lab/timing.ipynb
              - research/lab/served.ipynb
              - research/lab/prompting.ipynb
              - research/lab/reader.ipynb
              - research/lab/judge.ipynb
              - research/lab/checks.ipynb
              - research/lab/levers.ipynb
              - research/lab/choices.ipynb
              - research/lab/normalizers.ipynb
              - research/lab/normalizing.ipynb
              - research/lab/languages.ipynb
              - research/lab/results.ipynb
              - research/lab/verdicts.ipynb
              - research/lab/standing.ipynb
              - research/lab/profiles.ipynb
              - research/lab/claims.ipynb
              - research/lab/tables.ipynb
              - research/lab/reproduction.ipynb
              - research/lab/benchmark.ipynb
              - research/lab/standard.ipynb
              - research/lab/benchmark_measures.ipynb
              - research/lab/targets.ipynb
              - research/lab/benchmark_tables.ipynb
          - section: The experiments' notebooks
            contents:
              - experiments/table1.ipynb
              - experiments/table2.ipynb
              - experiments/table3.ipynb
              - experiments/table4.ipynb
              - experiments/table5.ipynb
              - experiments/figure1.ipynb
              - experiments/figure2.ipynb
              - experiments/table6.ipynb
              - experiments/table7.ipynb
              - experiments/table8.ipynb
              - experiments/readings.ipynb
              - experiments/claims.ipynb
          - section: The study
            contents:
              - research/study/sheet.ipynb
              - research/study/answers.ipynb
              - research/study/measures.ipynb
          - section: The command
            contents:
              - cli/parser.ipynb
              - cli/main.ipynb
              - cli/commands.ipynb
              - cli/texts.ipynb
              - cli/models.ipynb
              - cli/spelling.ipynb
          - section: Plumbing
            contents:
              - errors.ipynb
              - storage.ipynb
              - migrations.ipynb
              - decoding.ipynb
              - fingerprint.ipynb
              - progress.ipynb
              - usercode.ipynb
