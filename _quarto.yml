project:
  type: website
  output-dir: _docs

format:
  html:
    theme: cosmo
    toc: true
    code-overflow: wrap

website:
  title: socattack
  search: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - index.ipynb
      - section: Guides
        contents: guides/*.ipynb
      - results.ipynb
      - section: The method
        contents:
          - text.ipynb
          - auto: transforms
          - lexicon.ipynb
          - readable.ipynb
          - constraints.ipynb
          - auto: search
          - auto: victims
          - auto: attacks
          - auto: engine
          - auto: data
          - auto: runs
          - auto: defenses
          - auto: training
          - auto: report
          - auto: bench
      - section: Reference
        contents:
          - auto: reference/*.ipynb
          - auto: api
          - auto: cli
          - errors.ipynb
          - records.ipynb
          - storage.ipynb
          - progress.ipynb
          - fingerprint.ipynb
          - usercode.ipynb
