# Generated: python -m rq_delayed_operator.spec.crd > charts/rq-delayed/files/crd.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: delayedqueues.rq-delayed.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: rq-delayed.io
  scope: Namespaced
  names:
    kind: DelayedQueue
    plural: delayedqueues
    shortNames:
    - dq
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Healthy
      type: string
      jsonPath: .status.conditions[?(@.type=="Healthy")].status
    - name: Scheduled
      type: integer
      jsonPath: .status.scheduled
    - name: Waiting
      type: integer
      jsonPath: .status.waiting
    - name: Running
      type: integer
      jsonPath: .status.running
    - name: Pods
      type: integer
      jsonPath: .status.pods
    - name: Failed
      type: integer
      jsonPath: .status.failed
    - name: Oldest
      type: date
      jsonPath: .status.oldestWaitingSince
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: A timer and autoscaled workers for delayed and ordinary RQ jobs.
        required:
        - spec
        properties:
          spec:
            description: The jobs' image, their Redis, and the workers that run them.
            properties:
              image:
                description: An image with your jobs' code and rq-delayed installed. Workers and timers run it.
                maxLength: 512
                pattern: ^\S+$
                type: string
              command:
                description: Put before `rq-delayed` in workers and timers, such as [doppler, run, --]. It must
                  pass SIGTERM on.
                items:
                  maxLength: 4096
                  pattern: ^[^\x00]*$
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-validations:
                - message: command must start with a program, such as [doppler, run, --]
                  rule: self.size() == 0 || self[0] != ''
                - message: 'leave rq-delayed out of command: the operator adds it, with its arguments'
                  rule: '!(''rq-delayed'' in self) || ''-c'' in self || (self[self.size() - 1] != ''rq-delayed''
                    && !(''worker'' in self))'
                - message: 'add a word after the script, such as sh: the shell takes the first one as $0, not as
                    part of $@'
                  rule: self.size() == 0 || !self[self.size() - 1].contains('$@') || self[self.size() - 1].contains('$0')
              imagePullSecrets:
                description: Secrets for pulling the images.
                items:
                  properties:
                    name:
                      description: The name of a Secret in the resource's namespace.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              env:
                description: Environment variables for workers and timers. The console gets only those that it reads.
                items:
                  properties:
                    name:
                      description: The variable's name.
                      maxLength: 256
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: 'the operator sets this variable: use the matching field of the spec'
                        rule: '!(self in [''RQ_REDIS_URL'', ''RQ_KEY_PREFIX'', ''RQ_DELAYED_REDIS_PASSWORD'', ''RQ_DELAYED_REDIS_CA_FILE'',
                          ''RQ_DELAYED_SENTINELS'', ''RQ_DELAYED_SENTINEL_MASTER'', ''RQ_DELAYED_SENTINEL_PASSWORD'',
                          ''RQ_DELAYED_SERIALIZER'', ''RQ_DELAYED_PORT'', ''RQ_DELAYED_RESOURCE'', ''RQ_DELAYED_PROCESSES'',
                          ''RQ_DELAYED_CONCURRENCY'', ''RQ_DELAYED_GRACE_PERIOD'', ''RQ_DELAYED_ON_INTERRUPT'',
                          ''RQ_DELAYED_POOL'', ''RQ_DELAYED_POD'', ''RQ_DELAYED_RETIRE_FILE'', ''RQ_DELAYED_VERSION'',
                          ''RQ_DELAYED_WAIT_FOR_CODE'', ''RQ_DELAYED_TRIAL_FAILURES'', ''RQ_DELAYED_VERDICT_FILE'',
                          ''RQ_DELAYED_SCHEDULES_JSON'', ''RQ_DELAYED_SCHEDULES_GENERATION'', ''RQ_DELAYED_QUEUES_JSON'',
                          ''RQ_DELAYED_QUEUES_GENERATION'', ''RQ_DELAYED_CONSOLE_HOST'', ''RQ_DELAYED_CONSOLE_TOKEN''])'
                    value:
                      type: string
                      description: Its value. As in a pod, $(NAME) stands for an earlier variable, such as $(RQ_REDIS_URL).
                    valueFrom:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Where its value comes from, as in a pod.
                  required:
                  - name
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              envFrom:
                description: ConfigMaps and Secrets for workers and timers, as in a pod. The console gets only the
                  keys it reads.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 32
                type: array
              serializer:
                description: 'How jobs are serialized: pickle, json or a dotted path. Producers must use the same.'
                maxLength: 256
                pattern: ^(pickle|json|[^\s.]+(\.[^\s.]+)+)$
                type: string
                default: pickle
              podTemplate:
                description: Merged over every pool's pod, lists by name, and over no other. The container is named
                  worker.
                properties:
                  metadata:
                    description: Labels and annotations for the pods.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: Any part of a pod's spec.
                    properties:
                      terminationGracePeriodSeconds:
                        description: Refused here, where the worker would not learn of it.
                        type: integer
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - message: set terminationGracePeriodSeconds on the pool, so that its workers know it
                      rule: '!has(self.terminationGracePeriodSeconds)'
                type: object
              redis:
                properties:
                  managed:
                    properties:
                      storage:
                        maxLength: 16
                        pattern: ^[0-9]+(\.[0-9]+)?[MGT]i?$
                        type: string
                        description: 'The volume''s size: twice Redis''s memory if omitted, and at least 1Gi. A
                          greater one grows it.'
                      storageClassName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                        description: The volume's storage class. The cluster's default if omitted.
                      resources:
                        properties:
                          requests:
                            additionalProperties:
                              minimum: 0
                              x-kubernetes-preserve-unknown-fields: true
                            allOf:
                            - properties:
                                cpu:
                                  pattern: ^(write cores like 500m or 2){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([num]|[eE][-+]?[0-9]{1,2})?)
                                    *$
                                memory:
                                  pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                    *$
                                ephemeral-storage:
                                  pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                    *$
                            type: object
                            description: 'What the container is guaranteed, such as {cpu: 100m, memory: 256Mi}.'
                          limits:
                            additionalProperties:
                              minimum: 0
                              x-kubernetes-preserve-unknown-fields: true
                            allOf:
                            - properties:
                                cpu:
                                  pattern: ^(write cores like 500m or 2){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([num]|[eE][-+]?[0-9]{1,2})?)
                                    *$
                                memory:
                                  pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                    *$
                                ephemeral-storage:
                                  pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                    *$
                            type: object
                            description: The most that the container may use.
                        type: object
                        description: Redis's CPU and memory, which is 512Mi if omitted. It refuses new jobs at half
                          of its request.
                      fsync:
                        enum:
                        - Always
                        - EverySecond
                        type: string
                        description: 'When writes reach the disk: Always if omitted. With EverySecond, a power cut
                          loses a second of jobs.'
                      podTemplate:
                        description: Merged over Redis's pod, whose container is named redis. A change restarts
                          Redis.
                        properties:
                          metadata:
                            description: Labels and annotations for the pods.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          spec:
                            description: Any part of a pod's spec.
                            properties:
                              terminationGracePeriodSeconds:
                                description: Refused here, where the worker would not learn of it.
                                type: integer
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - message: set terminationGracePeriodSeconds on the pool, so that its workers know it
                              rule: '!has(self.terminationGracePeriodSeconds)'
                        type: object
                    type: object
                    description: Let the operator run one Redis, with a password and a volume. This is the default.
                  url:
                    maxLength: 1024
                    type: string
                    description: The URL of your own Redis, without a password.
                  urlSecretRef:
                    properties:
                      name:
                        description: The name of a Secret in the resource's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        description: The key in that Secret.
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                    required:
                    - name
                    - key
                    type: object
                    description: A Secret that holds the URL of your own Redis, which may include a password.
                  sentinel:
                    properties:
                      addresses:
                        description: The sentinels, each as host:port.
                        items:
                          maxLength: 260
                          pattern: ^[^\s/@]+:[0-9]{1,5}$
                          type: string
                        maxItems: 16
                        minItems: 1
                        type: array
                      masterName:
                        description: The name under which the sentinels know the master.
                        maxLength: 128
                        minLength: 1
                        type: string
                      passwordSecretRef:
                        properties:
                          name:
                            description: The name of a Secret in the resource's namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          key:
                            description: The key in that Secret.
                            maxLength: 253
                            pattern: ^[-._a-zA-Z0-9]+$
                            type: string
                        required:
                        - name
                        - key
                        type: object
                        description: The sentinels' own password. The master's is redis.passwordSecretRef.
                      username:
                        maxLength: 128
                        minLength: 1
                        type: string
                        description: The ACL user on the master.
                      database:
                        description: The database number on the master.
                        minimum: 0
                        type: integer
                        default: 0
                      tls:
                        description: Use TLS towards the sentinels and the master. redis.caSecretRef turns it on
                          too.
                        type: boolean
                        default: false
                    required:
                    - addresses
                    - masterName
                    type: object
                    description: Find your own Redis through Sentinel.
                  passwordSecretRef:
                    properties:
                      name:
                        description: The name of a Secret in the resource's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        description: The key in that Secret.
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                    required:
                    - name
                    - key
                    type: object
                    description: The password of your own Redis, used when the URL has none.
                  caSecretRef:
                    properties:
                      name:
                        description: The name of a Secret in the resource's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        description: The key in that Secret.
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                    required:
                    - name
                    - key
                    type: object
                    description: The PEM certificate of the private CA that signed your Redis's certificate.
                  keyPrefix:
                    description: RQ's key prefix. For Redis Cluster, give one with a hash tag, such as "{rq}". It
                      can't be changed.
                    maxLength: 128
                    pattern: ^[-A-Za-z0-9_.:/{}]+$
                    type: string
                    default: rq
                type: object
                x-kubernetes-validations:
                - message: give only one of managed, url, urlSecretRef and sentinel
                  rule: '[has(self.managed), has(self.url), has(self.urlSecretRef), has(self.sentinel)].filter(given,
                    given).size() <= 1'
                - message: url must start with redis:// or rediss:// and hold no spaces
                  rule: '!has(self.url) || self.url.matches(''^rediss?://[^[:space:]]+$'')'
                - message: 'url must not hold a password: put the URL in a Secret and use urlSecretRef, or use passwordSecretRef'
                  rule: '!has(self.url) || !self.url.matches(''://.*:.*@|[?&](ssl_)?password='')'
                - message: caSecretRef needs a url that starts with rediss://
                  rule: '!has(self.url) || !has(self.caSecretRef) || self.url.startsWith(''rediss://'')'
                - message: passwordSecretRef and caSecretRef need one of url, urlSecretRef and sentinel
                  rule: (has(self.url) || has(self.urlSecretRef) || has(self.sentinel)) || !(has(self.passwordSecretRef)
                    || has(self.caSecretRef))
                - message: 'switching to or from the managed Redis would strand its jobs: create another DelayedQueue'
                  rule: (has(self.url) || has(self.urlSecretRef) || has(self.sentinel)) == (has(oldSelf.url) ||
                    has(oldSelf.urlSecretRef) || has(oldSelf.sentinel))
                - message: 'changing keyPrefix would strand the jobs under the old one: create another DelayedQueue'
                  rule: self.keyPrefix == oldSelf.keyPrefix
                - message: managed.storageClassName is fixed
                  rule: '(has(self.managed) && has(self.managed.storageClassName) ? self.managed.storageClassName
                    : '''') == (has(oldSelf.managed) && has(oldSelf.managed.storageClassName) ? oldSelf.managed.storageClassName
                    : '''')'
                description: 'Where the jobs are kept: one of managed (the default), url, urlSecretRef and sentinel.'
                default:
                  keyPrefix: rq
              timer:
                properties:
                  replicas:
                    description: Timer pods. All are active, so with two a restart delays no job.
                    maximum: 10
                    minimum: 1
                    type: integer
                    default: 2
                  resources:
                    properties:
                      requests:
                        additionalProperties:
                          minimum: 0
                          x-kubernetes-preserve-unknown-fields: true
                        allOf:
                        - properties:
                            cpu:
                              pattern: ^(write cores like 500m or 2){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([num]|[eE][-+]?[0-9]{1,2})?)
                                *$
                            memory:
                              pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                *$
                            ephemeral-storage:
                              pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                *$
                        type: object
                        description: 'What the container is guaranteed, such as {cpu: 100m, memory: 256Mi}.'
                      limits:
                        additionalProperties:
                          minimum: 0
                          x-kubernetes-preserve-unknown-fields: true
                        allOf:
                        - properties:
                            cpu:
                              pattern: ^(write cores like 500m or 2){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([num]|[eE][-+]?[0-9]{1,2})?)
                                *$
                            memory:
                              pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                *$
                            ephemeral-storage:
                              pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                *$
                        type: object
                        description: The most that the container may use.
                    type: object
                    description: The timer container's CPU and memory.
                    default:
                      requests:
                        cpu: 20m
                        memory: 64Mi
                  podTemplate:
                    description: Merged over the timer's pod, lists by name. The container is named timer.
                    properties:
                      metadata:
                        description: Labels and annotations for the pods.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        description: Any part of a pod's spec.
                        properties:
                          terminationGracePeriodSeconds:
                            description: Refused here, where the worker would not learn of it.
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - message: set terminationGracePeriodSeconds on the pool, so that its workers know it
                          rule: '!has(self.terminationGracePeriodSeconds)'
                    type: object
                type: object
                description: The timer, which moves due jobs to their queues and recovers the jobs of dead workers.
                default:
                  replicas: 2
                  resources:
                    requests:
                      cpu: 20m
                      memory: 64Mi
              workers:
                description: Pools of workers. If omitted, one pool serves the queue named default.
                items:
                  properties:
                    name:
                      description: The pool's name. Its Deployment is <resource>-worker-<name>, with a suffix under
                        Handover.
                      maxLength: 15
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                      default: default
                    queues:
                      description: The queues that the pool serves, in order of priority.
                      items:
                        maxLength: 128
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                      maxItems: 32
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                      default:
                      - default
                    app:
                      maxLength: 4096
                      minLength: 1
                      type: string
                      description: Your app's own worker command, such as "manage.py rqworker high default". It
                        must serve `queues`.
                    lifespan:
                      maxLength: 512
                      minLength: 1
                      type: string
                      description: MODULE:NAME of a context manager or an ASGI app, which each job process enters
                        once.
                    env:
                      description: Environment variables for this pool's workers. One that spec.env has too gets
                        this value.
                      items:
                        properties:
                          name:
                            description: The variable's name.
                            maxLength: 256
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: 'the operator sets this variable: use the matching field of the spec'
                              rule: '!(self in [''RQ_REDIS_URL'', ''RQ_KEY_PREFIX'', ''RQ_DELAYED_REDIS_PASSWORD'',
                                ''RQ_DELAYED_REDIS_CA_FILE'', ''RQ_DELAYED_SENTINELS'', ''RQ_DELAYED_SENTINEL_MASTER'',
                                ''RQ_DELAYED_SENTINEL_PASSWORD'', ''RQ_DELAYED_SERIALIZER'', ''RQ_DELAYED_PORT'',
                                ''RQ_DELAYED_RESOURCE'', ''RQ_DELAYED_PROCESSES'', ''RQ_DELAYED_CONCURRENCY'', ''RQ_DELAYED_GRACE_PERIOD'',
                                ''RQ_DELAYED_ON_INTERRUPT'', ''RQ_DELAYED_POOL'', ''RQ_DELAYED_POD'', ''RQ_DELAYED_RETIRE_FILE'',
                                ''RQ_DELAYED_VERSION'', ''RQ_DELAYED_WAIT_FOR_CODE'', ''RQ_DELAYED_TRIAL_FAILURES'',
                                ''RQ_DELAYED_VERDICT_FILE'', ''RQ_DELAYED_SCHEDULES_JSON'', ''RQ_DELAYED_SCHEDULES_GENERATION'',
                                ''RQ_DELAYED_QUEUES_JSON'', ''RQ_DELAYED_QUEUES_GENERATION'', ''RQ_DELAYED_CONSOLE_HOST'',
                                ''RQ_DELAYED_CONSOLE_TOKEN''])'
                          value:
                            type: string
                            description: Its value. As in a pod, $(NAME) stands for an earlier variable, such as
                              $(RQ_REDIS_URL).
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: Where its value comes from, as in a pod.
                        required:
                        - name
                        type: object
                      maxItems: 256
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    envFrom:
                      description: ConfigMaps and Secrets for this pool's workers, after those of spec.envFrom.
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      maxItems: 32
                      type: array
                    processes:
                      description: Job processes that run at once in each pod.
                      maximum: 256
                      minimum: 1
                      type: integer
                      default: 1
                    concurrency:
                      description: Jobs that each process runs at once. Above 1, processes last, and their jobs
                        share globals.
                      maximum: 10000
                      minimum: 1
                      type: integer
                      default: 1
                    maxJobsPerProcess:
                      minimum: 0
                      type: integer
                      description: A process is replaced after this many jobs, or never with 0. If omitted, each
                        job has a process of its own, as under RQ, unless concurrency is above 1, there is a lifespan
                        or the worker is a SimpleWorker.
                    unwind:
                      type: boolean
                      description: True raises Interrupted in a job that has its own process, at a stop or the end
                        of the grace period, so that its `finally` runs. Otherwise it is killed, as under RQ. A
                        lasting process always raises it.
                    maxMemory:
                      maxLength: 32
                      type: string
                      description: A lasting process that grows past this, such as 512Mi, is replaced once its jobs
                        have ended.
                      x-kubernetes-validations:
                      - message: maxMemory must be an amount of memory with its unit, such as 512Mi or 1.5Gi
                        rule: self.matches('^[0-9]+([.][0-9]+)?(k|Ki|[MGT]i?)$') && self.matches('[1-9]')
                    terminationGracePeriodSeconds:
                      description: How long running jobs get to finish in a rollout or an eviction. A scale-down
                        waits without limit.
                      maximum: 604800
                      minimum: 1
                      type: integer
                      default: 300
                    onInterrupt:
                      description: What becomes of a job cut short by a crash or by the grace period. Fail never
                        runs it again.
                      enum:
                      - Requeue
                      - Fail
                      type: string
                      default: Requeue
                    waitForCodeSeconds:
                      description: How long a job that a pod can't import waits for a pod that can. With 0 it fails
                        at once.
                      maximum: 86400
                      minimum: 0
                      type: integer
                      default: 300
                    failureTTLSeconds:
                      maximum: 3153600000
                      minimum: 1
                      type: integer
                      description: How long a failed job that sets no failure_ttl is kept. A year if omitted, as
                        in RQ.
                    protectAfterSeconds:
                      description: Node autoscalers are kept off a pod while it has a job that has run this long.
                        0 turns that off.
                      maximum: 604800
                      minimum: 0
                      type: integer
                      default: 60
                    suspend:
                      description: True drains the pool to zero pods. Its jobs wait.
                      type: boolean
                      default: false
                    args:
                      description: More flags for `rq-delayed worker`.
                      items:
                        maxLength: 4096
                        type: string
                      maxItems: 64
                      type: array
                    resources:
                      properties:
                        requests:
                          additionalProperties:
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          allOf:
                          - properties:
                              cpu:
                                pattern: ^(write cores like 500m or 2){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([num]|[eE][-+]?[0-9]{1,2})?)
                                  *$
                              memory:
                                pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                  *$
                              ephemeral-storage:
                                pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                  *$
                          type: object
                          description: 'What the container is guaranteed, such as {cpu: 100m, memory: 256Mi}.'
                        limits:
                          additionalProperties:
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          allOf:
                          - properties:
                              cpu:
                                pattern: ^(write cores like 500m or 2){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([num]|[eE][-+]?[0-9]{1,2})?)
                                  *$
                              memory:
                                pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                  *$
                              ephemeral-storage:
                                pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                  *$
                          type: object
                          description: The most that the container may use.
                      type: object
                      description: The worker container's CPU and memory. If omitted it requests 50m and 64Mi; {}
                        requests nothing.
                    strategy:
                      properties:
                        type:
                          enum:
                          - RollingUpdate
                          - Recreate
                          - Handover
                          type: string
                          description: 'Handover waits for long jobs, and stops a broken release. Recreate never
                            runs two versions at once. If omitted it is Handover, unless autoscaling is off, rollingUpdate
                            is set or the pool has been running without it: then it is RollingUpdate.'
                        rollingUpdate:
                          properties:
                            maxSurge:
                              description: How many pods may run beyond the replicas, as a number or a percentage.
                              minimum: 0
                              pattern: ^(100|[1-9]?[0-9])%$
                              x-kubernetes-int-or-string: true
                              default: 50%
                            maxUnavailable:
                              description: How many old pods may stop before new ones are ready. With 0, a broken
                                image costs no capacity.
                              minimum: 0
                              pattern: ^(100|[1-9]?[0-9])%$
                              x-kubernetes-int-or-string: true
                              default: 0
                          type: object
                          x-kubernetes-validations:
                          - message: 'maxSurge and maxUnavailable must not both be 0: no pod could be replaced'
                            rule: '[self.maxSurge, self.maxUnavailable].exists(pods, pods != 0 && pods != ''0%'')'
                          description: The pace of a RollingUpdate.
                          default:
                            maxSurge: 50%
                            maxUnavailable: 0
                        handover:
                          properties:
                            maxWaitSeconds:
                              description: How long an old pod stays for its jobs once it has stopped claiming.
                                Then they get the grace period.
                              maximum: 2592000
                              minimum: 0
                              type: integer
                              default: 86400
                            maxFailures:
                              description: How many jobs a new version may fail before it stops claiming. 0 takes
                                every version on trust.
                              maximum: 10000
                              minimum: 0
                              type: integer
                              default: 20
                            maxOldPods:
                              maximum: 10000
                              minimum: 0
                              type: integer
                              description: 'How many old pods may stay for their jobs: three times maxReplicas if
                                omitted. The oldest go first.'
                          type: object
                          description: The limits of a Handover.
                          default:
                            maxWaitSeconds: 86400
                            maxFailures: 20
                      type: object
                      description: How an edit replaces the pool's pods.
                      default:
                        rollingUpdate:
                          maxSurge: 50%
                          maxUnavailable: 0
                        handover:
                          maxFailures: 20
                          maxWaitSeconds: 86400
                    disruptionBudget:
                      properties:
                        minAvailable:
                          minimum: 0
                          pattern: ^(100|[1-9]?[0-9])%$
                          x-kubernetes-int-or-string: true
                          description: How many pods must stay ready, as a number or a percentage.
                        maxUnavailable:
                          minimum: 0
                          pattern: ^(100|[1-9]?[0-9])%$
                          x-kubernetes-int-or-string: true
                          description: How many pods may be missing, as a number or a percentage.
                      type: object
                      x-kubernetes-validations:
                      - message: set minAvailable or maxUnavailable
                        rule: has(self.minAvailable) != has(self.maxUnavailable)
                      description: Limits how many of the pool's pods are evicted at once, in a node's drain for
                        example.
                    podTemplate:
                      description: Merged over this pool's pod, after spec.podTemplate.
                      properties:
                        metadata:
                          description: Labels and annotations for the pods.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        spec:
                          description: Any part of a pod's spec.
                          properties:
                            terminationGracePeriodSeconds:
                              description: Refused here, where the worker would not learn of it.
                              type: integer
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - message: set terminationGracePeriodSeconds on the pool, so that its workers know it
                            rule: '!has(self.terminationGracePeriodSeconds)'
                      type: object
                    autoscaling:
                      properties:
                        enabled:
                          description: False leaves the Deployment's replicas to you, an HPA or KEDA. It then starts
                            with minReplicas.
                          type: boolean
                          default: true
                        minReplicas:
                          description: The fewest pods. With 0 an idle pool has none.
                          maximum: 1000
                          minimum: 0
                          type: integer
                          default: 1
                        maxReplicas:
                          description: The most pods.
                          maximum: 1000
                          minimum: 1
                          type: integer
                          default: 10
                        targetWaitSeconds:
                          description: How long a due job may wait for a free slot. A lower value starts more pods
                            for the same jobs.
                          maximum: 86400
                          minimum: 0
                          type: number
                          default: 5
                        leadSeconds:
                          description: How long before jobs fall due their pods are started. Make it longer than
                            a pod takes to start.
                          maximum: 3600
                          minimum: 0
                          type: integer
                          default: 60
                        scaleDownDelaySeconds:
                          description: How long demand must stay lower before pods are retired.
                          maximum: 86400
                          minimum: 0
                          type: integer
                          default: 60
                      type: object
                      x-kubernetes-validations:
                      - message: minReplicas must not be greater than maxReplicas
                        rule: self.minReplicas <= self.maxReplicas
                      description: How the number of pods follows the load.
                      default:
                        enabled: true
                        minReplicas: 1
                        maxReplicas: 10
                        targetWaitSeconds: 5.0
                        leadSeconds: 60
                        scaleDownDelaySeconds: 60
                  type: object
                  x-kubernetes-validations:
                  - message: 'suspend needs autoscaling.enabled: otherwise the operator does not set the replicas'
                    rule: '!self.suspend || self.autoscaling.enabled'
                  - message: 'Handover needs autoscaling.enabled: for a fixed size, make minReplicas equal maxReplicas'
                    rule: '!has(self.strategy.type) || self.strategy.type != ''Handover'' || self.autoscaling.enabled'
                  - message: 'maxJobsPerProcess must be 0 or at least concurrency, or some slots could never be
                      filled: lower concurrency, and raise processes to run as many jobs at once'
                    rule: '!has(self.maxJobsPerProcess) || self.maxJobsPerProcess == 0 || self.maxJobsPerProcess
                      >= self.concurrency'
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                default:
                - name: default
                  queues:
                  - default
                  processes: 1
                  concurrency: 1
                  terminationGracePeriodSeconds: 300
                  onInterrupt: Requeue
                  waitForCodeSeconds: 300
                  protectAfterSeconds: 60
                  suspend: false
                  strategy:
                    handover:
                      maxFailures: 20
                      maxWaitSeconds: 86400
                    rollingUpdate:
                      maxSurge: 50%
                      maxUnavailable: 0
                  autoscaling:
                    enabled: true
                    leadSeconds: 60
                    maxReplicas: 10
                    minReplicas: 1
                    scaleDownDelaySeconds: 60
                    targetWaitSeconds: 5.0
              queues:
                description: Pauses and limits for queues, over all pods. An edit restarts no worker.
                items:
                  description: One entry of `spec.queues`.
                  properties:
                    name:
                      description: The queue's name, as a pool lists it.
                      maxLength: 128
                      pattern: ^[^\x00-\x1f]+$
                      type: string
                    paused:
                      description: True starts none of its jobs. Running jobs finish, and producers carry on.
                      type: boolean
                      default: false
                    rate:
                      maxLength: 32
                      type: string
                      description: The most starts in a time, over all pods, such as 10/s, 6/m or 50/15m.
                      x-kubernetes-validations:
                      - message: rate must be whole starts for a time, in lower case, such as 10/s, 6/m or 50/15m
                        rule: self.matches(r'^ *([1-9][0-9]{0,6}) */ *([1-9][0-9]{0,2})? *(s|sec|second|m|min|minute|h|hr|hour|d|day)s?
                          *$') && !self.matches('[^a-z]ms *$')
                      - message: 'rate is past the limits: 10,000/s, and 1,000,000 starts'
                        rule: '!(self.matches(r''^ *([1-9][0-9]{0,6}) */ *([1-9][0-9]{0,2})? *(s|sec|second|m|min|minute|h|hr|hour|d|day)s?
                          *$'') && !self.matches(''[^a-z]ms *$'')) || int(self.find(''[0-9]+'')) <= 1000000 && int(self.find(''[0-9]+''))
                          <= 10000 * (self.matches(''/ *[0-9]'') ? int(self.findAll(''[0-9]+'')[1]) : 1) * {''s'':
                          1, ''m'': 60, ''h'': 3600, ''d'': 86400}[self.find(''[smhd]'')]'
                    concurrency:
                      maximum: 1000000
                      minimum: 1
                      type: integer
                      description: The most jobs that run at once, over all pods.
                    perKey:
                      properties:
                        rate:
                          maxLength: 32
                          type: string
                          description: The most starts of one key's jobs in a time, such as 1/s.
                          x-kubernetes-validations:
                          - message: rate must be whole starts for a time, in lower case, such as 10/s, 6/m or 50/15m
                            rule: self.matches(r'^ *([1-9][0-9]{0,6}) */ *([1-9][0-9]{0,2})? *(s|sec|second|m|min|minute|h|hr|hour|d|day)s?
                              *$') && !self.matches('[^a-z]ms *$')
                          - message: 'rate is past the limits: 10,000/s, and 1,000,000 starts'
                            rule: '!(self.matches(r''^ *([1-9][0-9]{0,6}) */ *([1-9][0-9]{0,2})? *(s|sec|second|m|min|minute|h|hr|hour|d|day)s?
                              *$'') && !self.matches(''[^a-z]ms *$'')) || int(self.find(''[0-9]+'')) <= 1000000
                              && int(self.find(''[0-9]+'')) <= 10000 * (self.matches(''/ *[0-9]'') ? int(self.findAll(''[0-9]+'')[1])
                              : 1) * {''s'': 1, ''m'': 60, ''h'': 3600, ''d'': 86400}[self.find(''[smhd]'')]'
                        concurrency:
                          maximum: 1000000
                          minimum: 1
                          type: integer
                          description: The most jobs of one key that run at once.
                      type: object
                      description: Limits for each key that producers give with `with_key`.
                  required:
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              schedules:
                description: Recurring jobs.
                items:
                  properties:
                    name:
                      description: The schedule's name, with which the id of each run starts.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9][-A-Za-z0-9_]*$
                      type: string
                    cron:
                      type: string
                      description: 'When it runs: five fields, such as "30 2 * * MON", or a name such as "@daily".'
                      maxLength: 1024
                      x-kubernetes-validations:
                      - message: 'cron starts with a zone: take it out, and write it as timeZone'
                        optionalOldSelf: true
                        rule: self == dyn(oldSelf).orValue('@daily') || !self.matches(r'(?i)^\s*(CRON_)?TZ\s*=')
                      - message: 'cron is an interval: in place of cron, write every, such as every: 5m'
                        optionalOldSelf: true
                        rule: self == dyn(oldSelf).orValue('@daily') || !self.matches(r'(?i)^\s*@?every\b')
                      - message: cron must have five fields (minute, hour, day, month, weekday), or be @hourly,
                          @daily, @weekly, @monthly or @yearly. For seconds, use every
                        optionalOldSelf: true
                        rule: self == dyn(oldSelf).orValue('@daily') || self.matches(r'(?i)^\s*(\S+\s+){4}\S+\s*$|^\s*@(hourly|daily|midnight|weekly|monthly|yearly|annually)\s*$|^\s*(CRON_)?TZ\s*=|^\s*@?every\b|[\v\x1c-\x1f\x85\x{131}\x{17f}]|[^\PZ
                          ]')
                      - message: 'cron has a bad minute: it takes 0 to 59, in lists, ranges and steps such as 1,5-9/2'
                        optionalOldSelf: true
                        rule: self == dyn(oldSelf).orValue('@daily') || !self.matches(r'(?i)^\s*(\S+\s+){4}\S+\s*$')
                          || self.matches(r'(?i)^\s*(\S+\s+){0}(([*?]|(0*[1-5]?\d)(-(0*[1-5]?\d))?)(/0*[1-9]\d*)?)(,(([*?]|(0*[1-5]?\d)(-(0*[1-5]?\d))?)(/0*[1-9]\d*)?))*(\s|$)|[\v\x1c-\x1f\x85\x{131}\x{17f}]|[^\PZ
                          ]')
                      - message: 'cron has a bad hour: it takes 0 to 23, in lists, ranges and steps such as 1,5-9/2'
                        optionalOldSelf: true
                        rule: self == dyn(oldSelf).orValue('@daily') || !self.matches(r'(?i)^\s*(\S+\s+){4}\S+\s*$')
                          || self.matches(r'(?i)^\s*(\S+\s+){1}(([*?]|(0*(1?\d|2[0-3]))(-(0*(1?\d|2[0-3])))?)(/0*[1-9]\d*)?)(,(([*?]|(0*(1?\d|2[0-3]))(-(0*(1?\d|2[0-3])))?)(/0*[1-9]\d*)?))*(\s|$)|[\v\x1c-\x1f\x85\x{131}\x{17f}]|[^\PZ
                          ]')
                      - message: 'cron has a bad day: it takes 1 to 31, L or LW, in lists, ranges and steps such
                          as 1,5-9/2'
                        optionalOldSelf: true
                        rule: self == dyn(oldSelf).orValue('@daily') || !self.matches(r'(?i)^\s*(\S+\s+){4}\S+\s*$')
                          || self.matches(r'(?i)^\s*(\S+\s+){2}(([*?]|(0*([1-9]|[12]\d|3[01])|LW?)(-(0*([1-9]|[12]\d|3[01])|LW?))?)(/0*[1-9]\d*)?)(,(([*?]|(0*([1-9]|[12]\d|3[01])|LW?)(-(0*([1-9]|[12]\d|3[01])|LW?))?)(/0*[1-9]\d*)?))*(\s|$)|[\v\x1c-\x1f\x85\x{131}\x{17f}]|[^\PZ
                          ]')
                      - message: 'cron has a bad month: it takes 1 to 12 or JAN to DEC, in lists, ranges and steps
                          such as 1,5-9/2'
                        optionalOldSelf: true
                        rule: self == dyn(oldSelf).orValue('@daily') || !self.matches(r'(?i)^\s*(\S+\s+){4}\S+\s*$')
                          || self.matches(r'(?i)^\s*(\S+\s+){3}(([*?]|(0*([1-9]|1[0-2])|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)(-(0*([1-9]|1[0-2])|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC))?)(/0*[1-9]\d*)?)(,(([*?]|(0*([1-9]|1[0-2])|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)(-(0*([1-9]|1[0-2])|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC))?)(/0*[1-9]\d*)?))*(\s|$)|[\v\x1c-\x1f\x85\x{131}\x{17f}]|[^\PZ
                          ]')
                      - message: 'cron has a bad weekday: it takes 0 to 7, SUN to SAT, MON#2 or 5L, in lists, ranges
                          and steps such as 1,5-9/2'
                        optionalOldSelf: true
                        rule: self == dyn(oldSelf).orValue('@daily') || !self.matches(r'(?i)^\s*(\S+\s+){4}\S+\s*$')
                          || self.matches(r'(?i)^\s*(\S+\s+){4}(([*?]|(0*[0-7]|SUN|MON|TUE|WED|THU|FRI|SAT)(-(0*[0-7]|SUN|MON|TUE|WED|THU|FRI|SAT))?)(/0*[1-9]\d*|#0*[1-5])?|0*[0-7]L|L[0-7])(,(([*?]|(0*[0-7]|SUN|MON|TUE|WED|THU|FRI|SAT)(-(0*[0-7]|SUN|MON|TUE|WED|THU|FRI|SAT))?)(/0*[1-9]\d*|#0*[1-5])?|0*[0-7]L|L[0-7]))*(\s|$)|[\v\x1c-\x1f\x85\x{131}\x{17f}]|[^\PZ
                          ]')
                    every:
                      x-kubernetes-int-or-string: true
                      allOf:
                      - pattern: (?P<a_duration_such_as_90s_or_1h30m>(?i)^\s*(\d*\.?\d+|(\d*\.?\d+\s*(ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)\s*)+)\s*$)|[\v\x1c-\x1f\x85\x{131}\x{17f}]|[^\PZ
                          ]
                      - pattern: (?P<at_least_1_second>[1-9])
                      description: 'In place of cron: a duration such as 90s or 1h30m, counted from the Unix epoch.'
                      minimum: 1
                    timeZone:
                      maxLength: 64
                      type: string
                      description: The zone of cron, such as Europe/Berlin. UTC if omitted.
                      x-kubernetes-validations:
                      - message: 'timeZone is unknown: use a name like Europe/Berlin'
                        optionalOldSelf: true
                        rule: self == dyn(oldSelf).orValue('UTC') || self.matches(r'(?i)^((Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Etc|Europe|Indian|Pacific|Brazil|Canada|Chile|Mexico|US|SystemV|posix|right)/\S+|CET|CST6CDT|Cuba|EET|EST|EST5EDT|Egypt|Eire|Factory|GB|GB-Eire|GMT|GMT[-+]?0|Greenwich|HST|Hongkong|Iceland|Iran|Israel|Jamaica|Japan|Kwajalein|Libya|MET|MST|MST7MDT|NZ|NZ-CHAT|Navajo|PRC|PST8PDT|Poland|Portugal|ROC|ROK|Singapore|Turkey|UCT|UTC|Universal|W-SU|WET|Zulu|localtime|posixrules)$')
                    func:
                      description: The dotted path of the job's function.
                      maxLength: 512
                      pattern: ^[^\s.:/]+(\.[^\s.:/]+)+$
                      type: string
                    args:
                      description: The function's positional arguments.
                      items:
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    kwargs:
                      description: The function's keyword arguments.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    queue:
                      description: The queue of each run. A pool must serve it.
                      maxLength: 128
                      minLength: 1
                      type: string
                      default: default
                    timeoutSeconds:
                      maximum: 2147483647
                      minimum: -1
                      type: integer
                      description: How long a run may take; -1 is for ever. 180 if omitted, as in RQ.
                    concurrencyPolicy:
                      description: Forbid skips a run while the last one is unfinished.
                      enum:
                      - Allow
                      - Forbid
                      type: string
                      default: Allow
                    startingDeadlineSeconds:
                      description: After an outage, the latest missed run fires if it is no older than this.
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                      default: 3600
                    suspend:
                      description: True fires nothing. Runs missed meanwhile are not made up.
                      type: boolean
                      default: false
                    retry:
                      properties:
                        max:
                          description: How many times a run that fails is tried again.
                          maximum: 1000
                          minimum: 1
                          type: integer
                        intervalSeconds:
                          items:
                            maximum: 2147483647
                            minimum: 0
                            type: integer
                          maxItems: 1000
                          minItems: 1
                          type: array
                          description: The wait before each retry; none if omitted. With fewer than max, the first
                            repeats, as in RQ.
                      required:
                      - max
                      type: object
                      description: Tries a run again if it fails.
                      x-kubernetes-validations:
                      - message: intervalSeconds has more entries than max allows retries
                        rule: '!has(self.intervalSeconds) || self.intervalSeconds.size() <= self.max'
                    resultTTLSeconds:
                      maximum: 2147483647
                      minimum: -1
                      type: integer
                      description: How long a finished run is kept; -1 is for ever. The worker's default if omitted.
                    failureTTLSeconds:
                      maximum: 2147483647
                      minimum: 1
                      type: integer
                      description: How long a failed run is kept. The pool's failureTTLSeconds if omitted.
                    description:
                      maxLength: 1000
                      minLength: 1
                      type: string
                      description: Shown in lists and logs, in place of the call.
                    meta:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Added to each run's meta, beside schedule and due.
                      properties:
                        schedule:
                          description: 'Refused here: the timer sets it.'
                          type: string
                        due:
                          description: 'Refused here: the timer sets it.'
                          type: string
                      x-kubernetes-validations:
                      - message: 'the timer sets schedule: choose another key'
                        rule: '!has(self.schedule)'
                      - message: 'the timer sets due: choose another key'
                        rule: '!has(self.due)'
                    onSuccess:
                      maxLength: 512
                      pattern: ^[^\s.:/]+(\.[^\s.:/]+)+$
                      type: string
                      description: The dotted path of RQ's success callback.
                    onFailure:
                      maxLength: 512
                      pattern: ^[^\s.:/]+(\.[^\s.:/]+)+$
                      type: string
                      description: The dotted path of RQ's failure callback, which is called for each attempt that
                        fails.
                    onStopped:
                      maxLength: 512
                      pattern: ^[^\s.:/]+(\.[^\s.:/]+)+$
                      type: string
                      description: The dotted path of RQ's callback for a run that is stopped.
                  required:
                  - name
                  - func
                  type: object
                  x-kubernetes-validations:
                  - message: give either cron or every
                    rule: has(self.cron) != has(self.every)
                  - message: 'timeZone has no effect on every: use cron'
                    rule: has(self.cron) || !has(self.timeZone) || self.timeZone in ['UTC', 'utc']
                  - message: 'timeoutSeconds must not be 0: -1 is no timeout'
                    rule: '!has(self.timeoutSeconds) || self.timeoutSeconds != 0'
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              console:
                properties:
                  enabled:
                    description: False removes the console and its token, and keeps these settings.
                    type: boolean
                    default: true
                  readOnly:
                    description: Refuse every change, such as a requeue or a delete.
                    type: boolean
                    default: false
                  hideArguments:
                    description: Show no job's arguments.
                    type: boolean
                    default: false
                  publicURL:
                    maxLength: 512
                    type: string
                    description: Where browsers reach it through a proxy, such as https://ops.example.com/shop.
                    x-kubernetes-validations:
                    - message: publicURL must be like https://ops.example.com/shop, with no user or query
                      rule: self.matches('^https?://[-A-Za-z0-9._]+(:[0-9]{1,5})?(/[-A-Za-z0-9._~]+)*/?$')
                  userHeader:
                    maxLength: 100
                    pattern: ^[A-Za-z][-A-Za-z0-9]*$
                    type: string
                    description: The header in which a sign-in proxy sends the user's name, such as X-Forwarded-User.
                  trustedProxies:
                    description: The addresses or networks from which userHeader is believed, such as 10.0.3.0/24.
                    items:
                      maxLength: 50
                      pattern: ^[0-9A-Fa-f.:]+(/[1-9][0-9]{0,2})?$
                      type: string
                    maxItems: 100
                    type: array
                  resources:
                    properties:
                      requests:
                        additionalProperties:
                          minimum: 0
                          x-kubernetes-preserve-unknown-fields: true
                        allOf:
                        - properties:
                            cpu:
                              pattern: ^(write cores like 500m or 2){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([num]|[eE][-+]?[0-9]{1,2})?)
                                *$
                            memory:
                              pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                *$
                            ephemeral-storage:
                              pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                *$
                        type: object
                        description: 'What the container is guaranteed, such as {cpu: 100m, memory: 256Mi}.'
                      limits:
                        additionalProperties:
                          minimum: 0
                          x-kubernetes-preserve-unknown-fields: true
                        allOf:
                        - properties:
                            cpu:
                              pattern: ^(write cores like 500m or 2){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([num]|[eE][-+]?[0-9]{1,2})?)
                                *$
                            memory:
                              pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                *$
                            ephemeral-storage:
                              pattern: ^(write Mi for megabytes, as in 512Mi){0} *([+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[kMGTPE]|[eE][-+]?[0-9]{1,2})?|[0-9]{10,}m)
                                *$
                        type: object
                        description: The most that the container may use.
                    type: object
                    description: The console container's CPU and memory.
                    default:
                      requests:
                        cpu: 20m
                        memory: 96Mi
                  podTemplate:
                    description: Merged over the console's pod, lists by name. The container is named console.
                    properties:
                      metadata:
                        description: Labels and annotations for the pods.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        description: Any part of a pod's spec.
                        properties:
                          terminationGracePeriodSeconds:
                            description: Refused here, where the worker would not learn of it.
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - message: set terminationGracePeriodSeconds on the pool, so that its workers know it
                          rule: '!has(self.terminationGracePeriodSeconds)'
                    type: object
                type: object
                x-kubernetes-validations:
                - message: userHeader needs trustedProxies, the addresses of the proxy that sets it
                  rule: '!has(self.userHeader) || (has(self.trustedProxies) && size(self.trustedProxies) > 0)'
                description: A web page for queues, errors and workers, behind a token. There is none if this is
                  omitted.
            required:
            - image
            type: object
          status:
            description: What the operator last saw.
            properties:
              scheduled:
                type: integer
                description: Jobs that are not due yet. The counts of jobs are absent while the load can't be read.
              waiting:
                type: integer
                description: Jobs that are due and wait for a worker.
              running:
                type: integer
                description: Jobs that are running.
              failed:
                type: integer
                description: Jobs that have failed for good, and are still kept.
              oldestWaitingSince:
                type: string
                description: When the job that has waited longest was queued. Absent if none waits.
                format: date-time
              observedGeneration:
                description: The generation of the spec that this status is about.
                type: integer
                default: -1
              conditions:
                description: The resource's state, in the form that kubectl wait, Helm and Flux read.
                items:
                  properties:
                    type:
                      description: Ready, or another of those in the manual's page on the resource.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    message:
                      description: The cause, for a person.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this is about.
                      type: integer
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              concerns:
                items:
                  properties:
                    code:
                      description: What is wrong, in one word. The manual's page on health lists them.
                      type: string
                    kind:
                      description: 'What it is about: redis, queue, worker or schedule.'
                      type: string
                    subject:
                      type: string
                      description: The name of that queue or schedule, or of the worker's pod.
                    message:
                      description: What is wrong, and what to do.
                      type: string
                  required:
                  - code
                  - kind
                  - message
                  type: object
                type: array
                description: What is wrong on any queue of this Redis, as `rq-delayed info` and the console list
                  it.
              pods:
                type: integer
                description: Worker pods that are ready, in all pools.
              pools:
                description: Each pool's pods, and the jobs in its queues.
                items:
                  properties:
                    scheduled:
                      type: integer
                      description: Jobs that are not due yet. The counts of jobs are absent while the load can't
                        be read.
                    waiting:
                      type: integer
                      description: Jobs that are due and wait for a worker.
                    running:
                      type: integer
                      description: Jobs that are running.
                    failed:
                      type: integer
                      description: Jobs that have failed for good, and are still kept.
                    oldestWaitingSince:
                      type: string
                      description: When the job that has waited longest was queued. Absent if none waits.
                      format: date-time
                    name:
                      description: The pool's name.
                      type: string
                    strategy:
                      type: string
                      description: The strategy that is in force.
                    replicas:
                      description: The replicas of the pool's Deployment, or of all its versions'.
                      type: integer
                    readyReplicas:
                      description: Pods that are ready.
                      type: integer
                    retiringReplicas:
                      description: Pods that claim no more jobs, and are removed once they hold none.
                      type: integer
                    desiredReplicas:
                      description: The replicas that the pool is heading for.
                      type: integer
                    reason:
                      description: Why it is that many.
                      type: string
                    versions:
                      items:
                        properties:
                          name:
                            description: The version, as in its pods' label rq-delayed.io/version and in `rq-delayed
                              requeue --version`.
                            type: string
                          image:
                            description: Its image.
                            type: string
                          stage:
                            description: Trial, Untried (on trial, with no jobs to judge it by), Passed or Stopped.
                            type: string
                          cause:
                            type: string
                            description: Why it passed, was stopped or is in doubt.
                          replicas:
                            description: The replicas of its Deployment.
                            type: integer
                          readyReplicas:
                            description: Its pods that are ready.
                            type: integer
                        required:
                        - name
                        - image
                        - stage
                        - replicas
                        - readyReplicas
                        type: object
                      type: array
                      description: 'Under Handover: the version that the spec asks for, then the older ones that
                        are still kept.'
                  required:
                  - name
                  - replicas
                  - readyReplicas
                  - retiringReplicas
                  - desiredReplicas
                  - reason
                  type: object
                type: array
              queues:
                items:
                  properties:
                    name:
                      description: The queue's name.
                      type: string
                    pausedBy:
                      items:
                        type: string
                      type: array
                      description: 'Who pauses it: resource, hand or both.'
                    rate:
                      type: string
                      description: The rate that is in force.
                    concurrency:
                      type: integer
                      description: The concurrency that is in force.
                    perKey:
                      properties:
                        rate:
                          type: string
                          description: The most starts of one key's jobs in a time.
                        concurrency:
                          type: integer
                          description: The most jobs of one key that run at once.
                      type: object
                      description: The limits that are in force for each key.
                    byHand:
                      items:
                        type: string
                      type: array
                      description: The limits that a person has set or lifted. They win over the spec until `rq-delayed
                        limit --clear`.
                    keysWithOwnLimits:
                      type: integer
                      description: How many keys a person has given limits of their own.
                    waiting:
                      description: Its jobs that are due.
                      type: integer
                    heldBy:
                      type: string
                      description: 'Why they don''t start: paused, snoozed, concurrency, rate or keys.'
                    heldUntil:
                      type: string
                      description: When its pause or its snooze ends, if that has an end.
                      format: date-time
                  required:
                  - name
                  - waiting
                  type: object
                type: array
                description: The queues that have rules in force or are held. Absent while the load can't be read.
              schedules:
                description: Each schedule's last and next run.
                items:
                  properties:
                    name:
                      description: The schedule's name.
                      type: string
                    lastRun:
                      type: string
                      description: The due time of the last run that it fired.
                    lastJobId:
                      type: string
                      description: The id of that run's job.
                    lastOutcome:
                      type: string
                      description: 'How the latest run that has ended did so: finished, failed, stopped, canceled,
                        deleted or unknown.'
                    nextRun:
                      type: string
                      description: When it is next due. Absent while it is suspended, or the load can't be read.
                    skipped:
                      type: integer
                      description: Runs that concurrencyPolicy Forbid has skipped.
                    missed:
                      type: integer
                      description: Due times that had no run, as when no timer was running.
                    problem:
                      type: string
                      description: Why it doesn't fire.
                    warning:
                      type: string
                      description: What in it may not mean what you think, such as cron text that `rq cron` reads
                        in another way.
                  required:
                  - name
                  type: object
                type: array
              storedSchedules:
                type: integer
                description: How many schedules the app has stored on the pools' queues. Absent if none.
              runsMissed:
                type: integer
                description: Due times that had no run, of all the schedules that those queues have had. Absent
                  if none.
              unservedQueues:
                items:
                  properties:
                    name:
                      description: The queue's name.
                      type: string
                    waiting:
                      description: Its jobs that are due.
                      type: integer
                    scheduled:
                      description: Its jobs that wait for a timer.
                      type: integer
                  required:
                  - name
                  - waiting
                  - scheduled
                  type: object
                type: array
                description: Queues of this Redis that hold jobs, and that nothing serves. The counts above leave
                  them out.
            type: object
            default:
              observedGeneration: -1
        x-kubernetes-validations:
        - rule: self.metadata.name.size() <= 40
          message: the name must be at most 40 characters, to fit in its children's
        - rule: self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
          message: the name must start with a letter and hold only lower-case letters, digits and '-'
