# Include in .gitlab-ci.yml. The image needs kopsan and terraform, and the job needs AWS
# credentials and KOPS_STATE_STORE. Findings appear in the merge request's test report.
kopsan:
  stage: test
  image: $KOPSAN_IMAGE
  script:
    - terraform init -input=false
    - terraform plan -input=false -out=tf.plan
    # For a planned migration, add: --allow lb-will-change
    - terraform show -json tf.plan | kopsan check --terraform - --output junit >kopsan.xml
  artifacts:
    when: always
    reports:
      junit: kopsan.xml
