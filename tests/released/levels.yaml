version: 1
passes:
  - ipsccp
  - cgscc:
      - devirt:
          limit: 2
          passes:
            - inline: {threshold: 100}
            - function:
                - sroa
                - loop: [loop-rotate, licm]
  - globaldce
